"""Show that two answers which were read whole are not the same, under any way of pairing off their parts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tinyv.rules.math.compare.evaluation import inexact
from tinyv.rules.math.compare.matching import simplified, without_labels
from tinyv.rules.math.compare.parts import (
    TUPLES,
    Parts,
    are_numbered_solutions,
    asked_order,
    in_named_order,
    parts_of,
)
from tinyv.rules.math.compare.real_sets import describes_set, real_sets_differ
from tinyv.rules.math.compare.relations import as_relation
from tinyv.rules.math.compare.scalars import compare_scalars, is_ambiguous, read_constant
from tinyv.rules.math.compare.unequal_formulas import formulas_differ, relations_differ
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.tidy import squash
from tinyv.rules.math.normalize.units import split_unit
from tinyv.rules.math.parse.forms import (
    MATRIX,
    PIECE,
    SET,
    Bracketed,
    Form,
    Labelled,
    Listing,
    Relation,
    Scalar,
    values_in,
)
from tinyv.rules.math.parse.formulas import read_formula

# Each of these has many right tuples.
_TUPLE_IS_NOT_UNIQUE = (
    r"eigenvector|direction(?:al)? vector|normal vector|\bbasis|parametri[cz]|polar|cylindrical|spherical|barycentric|"
    r"\ba (?:\w+ ){0,2}(?:vector|matrix) (?:that|which|such|perp|orth|par|norm)|diagonali[sz]|in the ratio"
)
_TUPLE_HAS_NO_ORDER = r"permutation|unordered|any order|\bsides\b|(?<!real )\bnumbers\b|\broots\b"
_HAS_A_SCALE = r"percent|%|illion|thousand|\\\$|[万亿]"
_INFINITIES = {"∞": 1, "+∞": 1, "-∞": -1}


def provably_differ(reference: Form, answer: Form, hints: Hints) -> bool:
    # A function can be cut into pieces in many ways.
    if hints.accepts_any_example or _has_pieces(reference) or _has_pieces(answer):
        return False
    if isinstance(reference, Relation) and isinstance(answer, Relation) and relations_differ(reference, answer, hints):
        return True
    return is_read_whole(reference) and is_read_whole(answer) and _Proof(hints).differ(reference, answer)


def is_read_whole(form: Form) -> bool:
    """Whether every value in a form is a number or a formula."""
    terms = [term for value in values_in(form) for term in split_unit(value)[0].split(":")]
    return all(
        squash(term) in (*_INFINITIES, "ℝ") or read_constant(term) or read_formula(term) is not None for term in terms
    )


@dataclass(frozen=True)
class _Proof:
    hints: Hints
    arguments: frozenset[str] = frozenset()
    tuples_have_order: bool = True
    in_list: bool = False

    def differ(self, reference: Form, answer: Form) -> bool:
        reference, answer = simplified(reference, self.hints), simplified(answer, self.hints)
        if isinstance(reference, Scalar) and isinstance(answer, Scalar):
            return self._values_differ(reference.text, answer.text)
        if self._is_real_set(reference) or self._is_real_set(answer):
            return self._sets_differ(reference, answer)
        relations = as_relation(reference), as_relation(answer)
        if relations[0] and relations[1] and relations_differ(relations[0], relations[1], self.hints):
            return True
        expected, given = parts_of(reference), parts_of(answer)
        if not (expected and given) and (values := without_labels(reference, answer, self.hints, nested=False)):
            labels = " ".join(form.label for form in (reference, answer) if isinstance(form, Labelled))
            bound = re.findall(r"(?<=[a-zA-Z]\()[a-z](?=\))|(?<=_\{)n(?=\})", labels)
            return replace(self, arguments=self.arguments | set(bound)).differ(*values)
        if expected and given and _depth(reference) == _depth(answer):
            return self._parts_differ(expected, given)
        # One solution against a list of them.
        if given and _is_collection(given) and _depth(answer) == _depth(reference) + 1 > 1:
            return self._items_differ([reference], given.values)
        if expected and _is_collection(expected) and _depth(reference) == _depth(answer) + 1:
            # A list of numbers may be one answer that was cut up, or answers of which any will do.
            needs_all = _depth(answer) or self.hints.asks_for_all or (expected.brackets == SET and self._solves())
            return bool(needs_all) and self._items_differ(expected.values, [answer])
        return False

    def _solves(self) -> bool:
        return any(request.startswith("solve") for request in self.hints.requests)

    def _values_differ(self, reference: str, answer: str) -> bool:
        infinities = [_INFINITIES.get(squash(text)) for text in (reference, answer)]
        if any(infinities):
            return infinities[0] != infinities[1]
        outcome = compare_scalars(reference, answer, self.hints)
        (expected, unit), (given, given_unit) = split_unit(reference), split_unit(answer)
        if outcome != "undecided" or unit != given_unit:
            return outcome == "different"
        return self._are_exact_and_unequal(expected, given) or formulas_differ(
            expected, given, self.hints, set(self.arguments)
        )

    def _are_exact_and_unequal(self, reference: str, answer: str) -> bool:
        """For numbers that are close, or apart by a power of ten, where neither rounding nor a unit explains it."""
        expected, given = read_constant(reference), read_constant(answer)
        both = f"{reference}; {answer}"
        if not expected or not given or "." in both or is_ambiguous(both) or self.hints.approximate:
            return False
        kinds = _kind(reference), _kind(answer)
        if abs(inexact(given.value) - inexact(expected.value)) < abs(inexact(expected.value)) / 2:
            return kinds[0] == kinds[1] and (bool(kinds[0]) or (self.in_list and not self.hints.units))
        has_scale = self.hints.units or self.hints.mentions(_HAS_A_SCALE)
        return self.in_list and not has_scale and kinds[0] - {"/"} == kinds[1] - {"/"}

    def _is_real_set(self, form: Form) -> bool:
        is_pair = isinstance(form, Bracketed) and form.brackets in ("()", "[]") and len(form.items) == 2
        return describes_set(form) or (is_pair and _depth(form) == 1 and self.hints.asks_for_interval)

    def _sets_differ(self, reference: Form, answer: Form) -> bool:
        if isinstance(reference, Bracketed) and isinstance(answer, Bracketed):
            counts = [len(list(values_in(form))) for form in (reference, answer) if form.brackets != SET]
            if counts == [2, 2] and self._items_differ(reference.items, answer.items):
                return True
        for numbers, other in ((reference, answer), (answer, reference)):
            values = list(values_in(numbers))
            if describes_set(numbers) or isinstance(numbers, Bracketed) or len(values) > 2:
                continue
            # "n ≥ 4" may answer a question for the least n, and "1, 2" may be the ends of an interval.
            ends = [end for end in values_in(other) if read_constant(split_unit(end)[0]) or "∞" in end]
            if not all(self._values_differ(end, value) for end in ends for value in values):
                return False
            if numbers is reference and all(map(read_constant, values)) and re.search("[∞ℝ]", str(other)):
                return True
        return real_sets_differ(reference, answer, self.hints, self._values_differ)

    def _parts_differ(self, expected: Parts, given: Parts) -> bool:
        is_tuple = any(parts.brackets in TUPLES for parts in (expected, given))
        if is_tuple and self.hints.mentions(_TUPLE_IS_NOT_UNIQUE):
            return False
        if expected.names and set(expected.names) == set(given.names):
            if not are_numbered_solutions(expected.names, self.hints):
                named = dict(zip(given.names, given.values, strict=True))
                pairs = zip(expected.names, expected.values, strict=True)
                return any(
                    replace(self, in_list=True).differ(Labelled(name, value), Labelled(name, named[name]))
                    for name, value in pairs
                )
        elif len(expected.values) != len(given.values):
            both_collections = _is_collection(expected) and _is_collection(given)
            return both_collections and self._items_differ(expected.values, given.values)
        if self._have_order(expected, given):
            return any(
                map(
                    replace(self, in_list=True).differ,
                    in_named_order(expected, self.hints),
                    in_named_order(given, self.hints),
                )
            )
        return self._items_differ(expected.values, given.values)

    def _have_order(self, expected: Parts, given: Parts) -> bool:
        if SET in (expected.brackets, given.brackets) or (expected.names and given.names):
            return False
        if names := expected.names or given.names:
            is_extremes = re.search("max|min|largest|smallest|greatest|least", " ".join(names), re.IGNORECASE)
            return not is_extremes and asked_order(names, self.hints) is not None
        if expected.brackets and given.brackets:
            is_matrix = MATRIX in (expected.brackets, given.brackets)
            return is_matrix or (self.tuples_have_order and not self._is_symmetric())
        units = {split_unit(text)[1] for value in (*expected.values, *given.values) for text in values_in(value)}
        return self.hints.states_order and len(units) == 1 and not self.in_list

    def _is_symmetric(self) -> bool:
        return self.hints.mentions(_TUPLE_HAS_NO_ORDER) and not self.hints.mentions(r"\bordered|coordinates|point")

    def _items_differ(self, expected: Sequence[Form], given: Sequence[Form]) -> bool:
        """Whether they differ in any order."""
        # One side may give each solution of a symmetric problem once, and the other in every order.
        proof = replace(self, in_list=True, tuples_have_order=self.tuples_have_order and len(expected) == len(given))
        fits = [[place for place, other in enumerate(given) if not proof.differ(item, other)] for item in expected]
        if len(expected) == len(given):
            return not _can_pair_off(fits)
        # A root that is repeated may be given once.
        return not all(fits) or len({place for places in fits for place in places}) < len(given)


def _kind(number: str) -> set[str]:
    """What a number is made of. Numbers of one kind are not approximations of each other, as 22/7 is of π."""
    return set(re.findall(r"\\(?:pi|sqrt|ln)|e", number)) or set(re.findall("/", number.replace("frac", "/")))


def _can_pair_off(fits: list[list[int]]) -> bool:
    """Whether each row can have a column of its own, among those that it lists."""
    owners: dict[int, int] = {}

    def place(row: int, tried: set[int]) -> bool:
        for column in fits[row]:
            if column not in tried:
                tried.add(column)
                if column not in owners or place(owners[column], tried):
                    owners[column] = row
                    return True
        return False

    return all(place(row, set()) for row in range(len(fits)))


def _has_pieces(form: Form) -> bool:
    if isinstance(form, Labelled):
        return _has_pieces(form.value)
    return isinstance(form, Listing) and any(
        isinstance(item, Bracketed) and item.brackets == PIECE for item in form.items
    )


def _is_collection(parts: Parts) -> bool:
    return parts.brackets in ("", SET) and not parts.names


def _depth(form: Form) -> int:
    if parts := parts_of(form):
        return 1 + max(map(_depth, parts.values), default=0)
    return _depth(form.value) if isinstance(form, Labelled) else 0
