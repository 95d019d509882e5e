"""Free parameters: the clauses that declare them ("for any integer k") and their arbitrary names."""

import re
from collections.abc import Iterator
from itertools import permutations

from tinyv.rules.hints import Hints
from tinyv.rules.words import is_word

_NAMES = r"(?P<names>[a-zA-Z](?:(?: ?, ?| and )[a-zA-Z])*)(?![\w(])"
_KIND = r"(?:(?:an?|any|some|arbitrary|fixed|positive|non-?negative|natural|real) )*(?:integer|number|constant|real)s?"
_LEAD = r"(?:for (?:all|any|every|each|some)|for|where|with|∀)"
_END = r" ?\)?(?= ?(?:$|[;⦄]|,? ?or\b))"
_CLAUSES = [
    re.compile(
        rf"(?:(?:[,;]| and) ?\(?| ?\(| (?={_LEAD}|\w ?∈))(?: ?{_LEAD} ?)?{_NAMES} ?∈ ?(?P<kind>[ℤℕℝℚℂZNR](?: ?[\^_]\{{[^{{}}]*\}})?){_END}"
    ),
    re.compile(rf",? \(?{_LEAD} (?:(?P<kind>{_KIND}) )?{_NAMES}{_END}"),
    re.compile(rf"(?:,? \(?{_LEAD} |, | ?\(){_NAMES} (?:is|are) (?P<kind>{_KIND}){_END}"),
]
# Letters that stand for "any integer" or "any constant" by custom, unless the question uses them.
_CUSTOMARY = set("kKnmtcC")
_LETTER_RUN = re.compile(r"\\[a-zA-Z]+|[a-zA-Z]+")
_ARGUMENTS = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]\(([a-z](?:, ?[a-z])*)\)|(?<![\\a-zA-Z])[a-zA-Z]_\{([a-z])\}(?= ?=)")


def aligned(reference: str, answer: str, hints: Hints) -> Iterator[tuple[str, str]]:
    """The two texts without their declarations, once for each way of giving them the same parameter names."""
    (reference, expected_domains), (answer, given_domains) = _strip_clauses(reference), _strip_clauses(answer)
    expected_free, given_free = _free(reference, expected_domains, hints), _free(answer, given_domains, hints)
    missing = sorted(_letters(reference) - _letters(answer) - _labels(reference))
    extra = sorted(_letters(answer) - _letters(reference) - _labels(answer))
    renamings: list[dict[str, str]] = [{}]
    if 0 < len(missing) == len(extra) <= 3 and set(missing) <= expected_free and set(extra) <= given_free:
        renamings += [dict(zip(extra, order, strict=True)) for order in permutations(missing)]
    # The domain of a function's argument, or of one of the question's variables, goes without saying.
    understood = (
        hints.variables | _arguments(reference) | _arguments(answer) if expected_domains or given_domains else set()
    )
    for renaming in renamings:
        domains = {renaming.get(name, name): domain for name, domain in given_domains.items()}
        if all(
            _same_domain(expected_domains.get(name), domains.get(name), name in understood)
            for name in {*expected_domains, *domains}
        ):
            yield reference, _rename(answer, renaming)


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


def _free(text: str, domains: dict[str, str], hints: Hints) -> set[str]:
    customary = (
        _CUSTOMARY - hints.variables if hints.variables else set("cC") if re.search(r"\+ ?[cC]$", text) else set()
    )
    return set(domains) | _arguments(text) | customary | _parameters_of_family(text, hints)


def _parameters_of_family(text: str, hints: Hints) -> set[str]:
    """In "(x, y) = (3s, 2 - s)" or "f(x) = ax + b", a letter that the question doesn't have."""
    return (
        _letters(text) - hints.variables
        if hints.variables and re.match(r"(?:\([^=]*,|[a-zA-Z]\()[^=]*\) ?=", text)
        else set()
    )


def _arguments(text: str) -> set[str]:
    """The x of "f(x) = ...", and the n of "a_n = ..."."""
    left_sides = " ".join(re.findall(r"(?:^|,|\bor\b|\band\b)([^=]*=)", text))
    return {name for match in _ARGUMENTS.finditer(left_sides) for name in re.findall("[a-z]", match[1] or match[2])}


def _labels(text: str) -> set[str]:
    """Letters that only name the value, and that the other text may well leave out."""
    label, sign, value = text.partition("=")
    return _letters(label) - _letters(value) if sign else set()


def _is_product(run: str) -> bool:
    return not run.startswith("\\") and not is_word(run)


def _letters(text: str) -> set[str]:
    return {letter for run in _LETTER_RUN.findall(text) if _is_product(run) for letter in run}


def _rename(text: str, renaming: dict[str, str]) -> str:
    table = str.maketrans(renaming)
    return _LETTER_RUN.sub(lambda run: run[0].translate(table) if _is_product(run[0]) else run[0], text)
