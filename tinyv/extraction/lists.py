"""Several statements that make one answer: the parts of a problem, a list of values, or guesses."""

import re
from collections.abc import Sequence
from itertools import groupby

from tinyv.extraction.links import VARIABLE, Link, link
from tinyv.extraction.statements import Statement, lead_before, plain, without_layout
from tinyv.extraction.words import SUMMING_UP

_NAME = r"(?:[a-hA-Hабвгд]|i{1,3}|iv|vi?|I{1,3}|[1-9])"
_PART_MARK = re.compile(
    rf"(?:^|[.,;:。，；：] ?|\band )[-• ]{{0,3}}(?:"
    rf"(?:(?:For|In|Answer (?:to|for)) )?(?:[Pp]art|[Qq]uestion) \(?({_NAME})\b"
    rf"|(?:For )?[(（] ?({_NAME}) ?[)）]|([a-hабвгд]|i{{1,3}})\)(?!\S)|^([a-h])\.(?!\S))"
    r"|(?<= )\(([a-h])\):?\Z",
    re.MULTILINE,
)
_QUANTITY = re.compile(r"(?:[-•,;]|\d\.)? ?([A-Za-z]{2,}(?: [A-Za-z]{2,}){0,2}) ?:")
_NO_QUANTITY = re.compile(r"\b(?:answers?|solutions?|roots?|guess|option|try|first|second|are|is)\b", re.IGNORECASE)
_NUMBERINGS = (["i", "ii", "iii", "iv", "v", "vi"], list("123456789"))
_TO_LATIN = str.maketrans("абвгд", "abcde")


def closing_answer(text: str, statements: Sequence[Statement]) -> str:
    """The last statement, with those before it that it belongs with. Empty if the last one is."""
    if not statements or not statements[-1].content:
        return ""
    if len(statements) == 1:
        return statements[0].content
    return _lettered_parts(text, statements) or _join(text, *_closing_run(text, statements))


def _closing_run(text: str, statements: Sequence[Statement]) -> tuple[list[Statement], bool]:
    """The statements after the last step or correction, and whether they are offered as alternatives."""
    run, links = [statements[-1]], []
    for earlier in reversed(statements[:-1]):
        links.append(link(text, earlier, run[-1]))
        if links[-1] is Link.STEP:
            break
        run.append(earlier)
    return [statement for statement in reversed(run) if statement.content], Link.ALTERNATIVE in links


def _join(text: str, run: list[Statement], alternatives: bool) -> str:
    if len(run) < 2:
        return run[0].content if run else ""
    values = [statement.content for statement in run]
    labels = [VARIABLE.search(text[max(each.start - 40, 0) : each.start].rstrip(" $")) for each in run]
    if all(labels):
        values = [f"{label[1]} = {value}" for label, value in zip(labels, values, strict=True) if label]
    if len(set(map(without_layout, values))) == 1:
        return run[-1].content
    if not alternatives and (names := _names(text, run)):
        values = [rf"\text{{{name}}}: {value}" for name, value in zip(names, values, strict=True)]
    return (r" \text{ or } " if alternatives else ", ").join(values)


def _names(text: str, run: list[Statement]) -> list[str]:
    """Such as "Area" and "Perimeter", if each statement has its own."""
    starts = [0, *(statement.end for statement in run)]
    leads = (lead_before(text, statement.start, start) for statement, start in zip(run, starts, strict=False))
    names = [name[1] for lead in leads if (name := _QUANTITY.fullmatch(lead)) and not _NO_QUANTITY.search(lead)]
    return names if len(set(names)) == len(run) else []


def _lettered_parts(text: str, statements: Sequence[Statement]) -> str:
    """As "(a) 3, (b) 5", if the statements stand under such marks, however much work lies between them."""
    names, name, end = [], "", 0
    for statement in statements:
        if marks := _PART_MARK.findall(plain(text[end : statement.start])):
            name = "".join(marks[-1]).translate(_TO_LATIN)
        names.append(name)
        end = statement.end
    groups = [
        (name, [statement for _, statement in group])
        for name, group in groupby(zip(names, statements, strict=True), lambda pair: pair[0])
    ]
    parts: dict[str, list[Statement]] = {}
    for name, group in reversed(groups):
        if not name or name in parts:
            break
        parts[name] = group
    given = {name.lower() for name in parts}
    # A part that asks for a proof has no box, so letters may be missing.
    lettered = given <= set("abcdefgh")
    if len(given) < 2 or not (lettered or any(given == set(series[: len(given)]) for series in _NUMBERINGS)):
        return ""
    # The marks were those of choices, and the response picks one.
    if lettered and plain(statements[-1].content).strip("() ") in parts:
        return ""
    if _sums_up(text, groups[-1][1], lettered):
        return ""
    return ", ".join(f"({name}) {_join(text, *_closing_run(text, parts[name]))}" for name in reversed(parts))


def _sums_up(text: str, last_part: list[Statement], lettered: bool) -> bool:
    """Whether the response goes on from its last part to an answer for the whole."""
    run = _closing_run(text, last_part)[0]
    earlier = [statement for statement in last_part if statement.start < run[0].start]
    if not earlier:
        return False
    gap = text[earlier[-1].end : run[0].start]
    # Numbers mark the cases of one solution as often as the parts of a problem.
    if not lettered and "\n" in gap:
        return True
    return len(run) > 1 or "," in run[0].content or run[0].is_phrase or bool(SUMMING_UP.search(gap))
