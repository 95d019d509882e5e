"""The options of a multiple-choice question."""

import re

_FONT = re.compile(r"\\(?:text|math)(?:bf|rm|it|sf)?\s*\{\s*(\(?\s*[A-Ja-j]\s*[).:]{1,2})\s*\\?\s*\}")
_MARK = re.compile(
    r"(?:(?<![\w\\^_'])|(?<=quad))(?:[(（] ?(?P<enclosed>[A-Ja-j]) ?[)）]:?|"
    r"(?P<bare>[A-J](?=[).:．：、])|[a-j](?=\)|\. )).)"
)
_BRACKET_REACH = 80
_END_OF_LAST = re.compile(r"\n|(?<=[.?$\d})])\s+(?=[A-ZА-Я][a-zа-я']+,? |[一-鿿]{4})|\\end\{(?:align|array|tabular)")


def find_options(question: str) -> dict[str, str]:
    """Each option's text, by its capital letter. The last of the longest runs from A counts."""
    text = _FONT.sub(r" \1 ", question).replace("**", "")
    runs: dict[tuple[bool, bool], list[re.Match[str]]] = {}
    best: list[re.Match[str]] = []
    for mark in _MARK.finditer(text):
        letter = mark["enclosed"] or mark["bare"]
        before = text[max(mark.start() - _BRACKET_REACH, 0) : mark.start()]
        if mark["bare"] and before.rfind("(") > before.rfind(")"):
            continue  # As in (b - a).
        run = runs.setdefault((letter.isupper(), bool(mark["enclosed"])), [])
        if letter in "Aa":
            run[:] = [mark]
        elif ord(letter.upper()) - ord("A") == len(run):
            run.append(mark)
        if len(run) >= max(len(best), 2):
            best = list(run)
    ends = [mark.start() for mark in best[1:]]
    values = [text[mark.end() : end] for mark, end in zip(best, ends, strict=False)]
    values += [_END_OF_LAST.split(text[mark.end() :].lstrip())[0] for mark in best[-1:]]
    return {chr(ord("A") + index): value.strip(" \n?&").removesuffix(" or") for index, value in enumerate(values)}
