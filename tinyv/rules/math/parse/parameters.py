"""Free parameters: the clauses that declare them ("for any integer k") and their arbitrary names."""

import re
from collections.abc import Iterator
from itertools import permutations

from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.units import UNIT_MARK, named_unit
from tinyv.rules.math.normalize.words import is_word

_NAMES = r"(?P<names>[a-zA-Z](?:(?: ?, ?| and )[a-zA-Z])*)(?![\w(])"
_KIND = r"(?:(?:an?|any|some|arbitrary|fixed|positive|non-?negative|natural|real) )*(?:integer|number|constant|real)s?"
_LEAD = r"(?:for (?:all|any|every|each|some)|for|where|with|∀)"
_END = r" ?\)?(?= ?(?:$|[;⦄]|,? ?or\b))"
_SEPARATOR = rf"(?:(?:[,;]| and) ?\(?| ?\(| (?={_LEAD}|\w ?∈))(?: ?{_LEAD} ?)?"
_CLAUSES = [
    re.compile(rf"{_SEPARATOR}{_NAMES} ?∈ ?(?P<kind>[ℤℕℝℚℂZNR](?: ?[\^_]\{{[^{{}}]*\}})?){_END}"),
    re.compile(rf",? \(?{_LEAD} (?:(?P<kind>{_KIND}) )?{_NAMES}{_END}"),
    re.compile(rf"(?:,? \(?{_LEAD} |, | ?\(){_NAMES} (?:is|are) (?P<kind>{_KIND}){_END}"),
]
# Letters that stand for "any integer" or "any constant" by custom, unless the question uses them.
_CUSTOMARY = set("kKnmtcC")
_MAX_RENAMED = 3
_LETTER_RUN = re.compile(rf"[\\°{UNIT_MARK}]?[a-zA-Z]+")
_ARGUMENTS = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]\(([a-z](?:, ?[a-z])*)\)|(?<![\\a-zA-Z])[a-zA-Z]_\{([a-z])\}(?= ?=)")


def aligned(reference: str, answer: str, hints: Hints) -> Iterator[tuple[str, str]]:
    """The two texts without their declarations, once for each way of giving them the same parameter names."""
    (reference, expected), (answer, given) = _strip_clauses(reference), _strip_clauses(answer)
    for renaming in [{}, *_renamings(reference, answer, set(expected), set(given), hints)]:
        renamed = {renaming.get(name, name): domain for name, domain in given.items()}
        # The domain of a function's argument, or of one of the question's variables, goes without saying.
        if all(
            _same_domain(expected.get(name), renamed.get(name), name in hints.variables | _arguments(reference, answer))
            for name in {*expected, *renamed}
        ):
            yield reference, _rename(answer, renaming)


def _renamings(
    reference: str, answer: str, declared: set[str], declared_in_answer: set[str], hints: Hints
) -> Iterator[dict[str, str]]:
    missing = sorted(_letters(reference) - _letters(answer) - _labels(reference))
    extra = sorted(_letters(answer) - _letters(reference) - _labels(answer))
    if not 0 < len(missing) == len(extra) <= _MAX_RENAMED:
        return
    roles, answer_roles = _roles(reference, declared, hints), _roles(answer, declared_in_answer, hints)
    for order in permutations(missing):
        renaming = dict(zip(extra, order, strict=True))
        if all(old in answer_roles and answer_roles[old] == roles.get(new) for old, new in renaming.items()):
            yield renaming


def _roles(text: str, declared: set[str], hints: Hints) -> dict[str, str]:
    """The letters whose names are arbitrary. An argument is never renamed to a parameter: x is no constant."""
    parameters = set(declared)
    if hints.variables and len(text) > 1:
        # In "(x, y) = (3s, 2 - s)" or "f(x) = ax + b", any letter that the question doesn't have.
        is_family = re.match(r"(?:\([^=]*,|[a-zA-Z]\()[^=]*\) ?=", text)
        parameters |= (_letters(text) - set("ei") if is_family else _CUSTOMARY) - hints.variables
    elif re.search(r"\+ ?[cC]$", text):
        parameters.add(text[-1])
    return dict.fromkeys(parameters, "parameter") | dict.fromkeys(_arguments(text), "argument")


def _strip_clauses(text: str) -> tuple[str, dict[str, str]]:
    domains: dict[str, str] = {}
    for pattern in _CLAUSES:
        for clause in reversed(list(pattern.finditer(text))):
            names, domain = re.findall(r"\b[a-zA-Z]\b", clause["names"]), _domain(clause["kind"] or "real")
            body = text[: clause.start()]
            # In "0 < n < 5, n ∈ ℤ" the clause is part of the answer.
            bounded = any(
                re.search(rf"(?<![\w}}]){name} ?(?:[<>≤≥≠]|∈ ?[(\[⦃])|[<>≤≥≠] ?{name}(?![\w\\])", body)
                for name in names
            )
            if (
                set(names) <= _letters(body)
                and not body.endswith(("or", "|", ":", "⦃"))
                and (domain == "ℝ" or not bounded)
            ):
                text = body + text[clause.end() :]
                domains |= dict.fromkeys(names, domain)
    return text.strip(" ,"), domains


def _domain(kind: str) -> str:
    if kind[0].islower():
        base = "ℤ" if "integer" in kind else "ℕ" if "natural" in kind else "ℝ"
        return base + ("^{+}" if "positive" in kind else "_{≥0}" if "negative" in kind else "")
    return kind.translate(str.maketrans("ZNR", "ℤℕℝ", " "))


def _same_domain(first: str | None, second: str | None, understood: bool) -> bool:
    if first and second:
        return first == second
    return understood or (first or second) in ("ℤ", "ℝ")


def _arguments(*texts: str) -> set[str]:
    """The x of "f(x) = ...", and the n of "a_n = ..."."""
    left_sides = " ".join(re.findall(r"(?:^|,|\bor\b|\band\b)([^=]*=)", ",".join(texts)))
    return {name for match in _ARGUMENTS.finditer(left_sides) for name in re.findall("[a-z]", match[1] or match[2])}


def _labels(text: str) -> set[str]:
    """Letters that only name the value, and that the other text may well leave out."""
    label, sign, value = text.partition("=")
    return _letters(label) - _letters(value) if sign else set()


def _is_product(run: str) -> bool:
    return run[0].isalpha() and not is_word(run) and not named_unit(run)


def _letters(text: str) -> set[str]:
    return {letter for run in _LETTER_RUN.findall(text) if _is_product(run) for letter in run}


def _rename(text: str, renaming: dict[str, str]) -> str:
    table = str.maketrans(renaming)
    return _LETTER_RUN.sub(lambda run: run[0].translate(table) if _is_product(run[0]) else run[0], text)
