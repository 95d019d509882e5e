"""Pair off the parts of two answers: by name, by place or in any order."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from tinyv.rules.math.compare.evaluation import inexact
from tinyv.rules.math.compare.scalars import read_constant
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.brackets import enclosure, split_outside
from tinyv.rules.math.normalize.units import split_unit
from tinyv.rules.math.parse.forms import COLUMN, MATRIX, PART, ROW, SET, Bracketed, Form, Labelled, Listing, Scalar

Matches = Callable[[Form, Form], bool]

TUPLES = {"()", "⟨⟩", "[]", ROW, COLUMN, MATRIX}
_LARGEST, _SMALLEST = re.compile("max|largest|greatest", re.IGNORECASE), re.compile("min|smallest", re.IGNORECASE)


class Parts(NamedTuple):
    values: Sequence[Form]
    brackets: str = ""
    names: Sequence[str] = ()


def same_parts(reference: Form, answer: Form, hints: Hints, matches: Matches, nested: bool) -> bool:
    """`nested` is for a list within a list, as each solution in "1, 2 or 3, 4", whose order always counts."""
    expected, given = parts_of(reference), parts_of(answer)
    if not expected or not given or len(expected.values) != len(given.values):
        return False
    if expected.names and given.names:
        if are_numbered_solutions(expected.names, hints) and set(expected.names) == set(given.names):
            return _in_any_order(expected.values, given.values, matches)
        return _in_any_order(_labelled(expected), _labelled(given), matches)
    if not _brackets_agree(expected, given, hints):
        return False
    named = expected if expected.names else given
    bracketed = {expected.brackets, given.brackets} - {"", SET}
    if named.names and not bracketed:
        extremes = _extremes(named)
        if extremes and extremes[0] > extremes[1]:
            return False
        # A maximum and a minimum can't be mistaken for each other, and numbered solutions have no order.
        if extremes or are_numbered_solutions(named.names, hints):
            return _in_any_order(expected.values, given.values, matches)
    if SET in (expected.brackets, given.brackets):
        evades_order = not expected.brackets and hints.order_matters
        return not evades_order and _in_any_order(expected.values, given.values, matches)
    if bracketed or named.names or (nested and not _are_conditions(expected)) or _has_order(expected, given, hints):
        return all(map(matches, in_named_order(expected, hints), in_named_order(given, hints)))
    return _in_any_order(expected.values, given.values, matches)


def parts_of(form: Form) -> Parts | None:
    match form:
        case Bracketed(items, brackets):
            listed = parts_of(Listing(items))
            return Parts(listed.values, brackets, listed.names) if listed and listed.names else Parts(items, brackets)
        case Labelled(label, Bracketed(items, "()"), "=") if enclosure(label) == "()":
            names = split_outside(",", label[1:-1])[0]
            return Parts(items, "()", names) if len(names) == len(items) else None
        case Listing(items, joint):
            labelled = [item for item in items if isinstance(item, Labelled)]
            names = [item.label for item in labelled]
            if len(set(names)) == len(items) > 1 and joint != "or":
                return Parts([item.value for item in labelled], names=names)
            return Parts(items, SET if joint == "or" else "")
    return None


def _labelled(parts: Parts) -> list[Form]:
    return [Labelled(name, value) for name, value in zip(parts.names, parts.values, strict=True)]


def _brackets_agree(expected: Parts, given: Parts, hints: Hints) -> bool:
    kinds = {expected.brackets, given.brackets}
    if len(kinds) == 1 or kinds == {"", SET}:
        names = expected.names or given.names
        return SET not in kinds or not names or are_numbered_solutions(names, hints)
    if not kinds - {""} <= TUPLES or kinds == {ROW, COLUMN}:
        return False
    # With two items, round and square brackets may be intervals.
    if len(expected.values) != 2 or kinds & {ROW, COLUMN, MATRIX, "⟨⟩"} or expected.names or given.names:
        return True
    return kinds == {"", "()"} and not hints.asks_for_interval


def _has_order(expected: Parts, given: Parts, hints: Hints) -> bool:
    """Whether two bare lists must match place by place."""
    if not all(isinstance(value, Scalar) for value in expected.values):
        return False
    units = [
        {split_unit(value.text)[1] for value in parts.values if isinstance(value, Scalar)}
        for parts in (expected, given)
    ]
    if len(units[0]) > 1 and len(units[1]) > 1 and "" not in units[0] | units[1]:
        return False  # The units tell the parts apart.
    repeats = len(set(expected.values)) < len(expected.values) and not hints.mentions("roots|eigenvalues|factors")
    return repeats or len(units[0]) > 1 or len(units[1]) > 1 or hints.order_matters


def _are_conditions(parts: Parts) -> bool:
    return not all(isinstance(value, Scalar) for value in parts.values)


def _extremes(parts: Parts) -> list[Any]:
    """The values of two parts that are labelled as a minimum and a maximum, in that order."""
    extremes = [
        read_constant(split_unit(value.text)[0])
        for pattern in (_SMALLEST, _LARGEST)
        for name, value in zip(parts.names, parts.values, strict=True)
        if pattern.search(name) and isinstance(value, Scalar)
    ]
    values = [inexact(constant.value).real for constant in extremes if constant]
    return values if len(parts.names) == len(values) == 2 else []


def are_numbered_solutions(names: Sequence[str], hints: Hints) -> bool:
    """x_1 and x_2 are two solutions, unless the question gives those names a meaning."""
    stems = {re.sub(r"_\{\d\}$", "", name) for name in names}
    is_unknown = len(stems) == 1 and stems <= {"x", "y", "z", "t", "r", "k", "m", r"\lambda"}
    return is_unknown and not hints.contains(names[0]) and not hints.order_matters


def asked_order(names: Sequence[str], hints: Hints) -> Sequence[str] | None:
    """The order that labels have by their letters, or in the question's "(x, y)" or "its area and its perimeter"."""
    if all(name.startswith(PART) for name in names):
        return sorted(names)
    if listed := next((run for run in hints.name_lists if sorted(run) == sorted(names)), None):
        return listed
    words = {name: set(re.findall(r"[^\W\d_]{2,}", name.lower())) - {"the", "of", "is"} for name in names}
    # A word that two labels share, as in "red balls" and "blue balls", places neither.
    own = [words[name].difference(*(words[other] for other in names if other != name)) for name in names]
    for request in reversed(hints.requests if all(own) else []):
        mentions = [
            re.search(rf"\b(?:{'|'.join(word.removesuffix('s') for word in label)})s?\b", request) for label in own
        ]
        places = {mention.start(): name for mention, name in zip(mentions, names, strict=True) if mention}
        if len(places) == len(names):
            return [places[place] for place in sorted(places)]
    return None


def in_named_order(parts: Parts, hints: Hints) -> Sequence[Form]:
    """Labelled values in the order that the question asks for, else that of x, y, z, else as written."""
    if not parts.names:
        return parts.values
    order = asked_order(parts.names, hints)
    alphabetical = sorted(parts.names)
    if order is None and all(
        len(a) == len(b) and ord(b.rstrip("}")[-1]) - ord(a.rstrip("}")[-1]) == 1 for a, b in pairwise(alphabetical)
    ):
        order = alphabetical
    return [parts.values[parts.names.index(name)] for name in order or parts.names]


def _in_any_order(expected: Sequence[Form], given: Sequence[Form], matches: Matches) -> bool:
    unused = list(given)
    for item in expected:
        partner = item if item in unused else next((other for other in unused if matches(item, other)), None)
        if partner is None:
            return False
        unused.remove(partner)
    return True
