"""The rough shape of an answer, for rewriting it."""

import re

_SEPARATOR = r"\s*(?:(?<!\\),\s*(?:or |and )?|(?<!\\);|\\text\{\s*(?:or|and)\s*\}| or | and )\s*"


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """The parts, with the separators between them."""
    pieces, start = [], 0
    for match in re.finditer(separator, text):
        before = text[: match.start()]
        if match.start() > start and sum(map(before.count, "([{")) == sum(map(before.count, ")]}")):
            pieces += [text[start : match.start()], match[0]]
            start = match.end()
    return [*pieces, text[start:]]


def listed_parts(text: str) -> list[str]:
    """The alternatives of an answer such as "1 or -2", or the whole answer."""
    parts = split_outside_brackets(text, _SEPARATOR)[::2]
    is_list = all(part.strip() and not is_prose(part) for part in parts) and not re.search(
        r"\d,\d{3}|dots|\\in\b", text
    )
    return parts if is_list else [text]


def interval_ends(text: str) -> tuple[str, str, str, str] | None:
    """The opening bracket, both ends and the closing bracket of one interval."""
    match = re.fullmatch(r"\s*([(\[])\s*([^,\[\]]+?)\s*,\s*([^,\[\]]+?)\s*([)\]])\s*", text)
    if not match or any(re.search(r"^[^(]*\)", end) or end.count("(") != end.count(")") for end in match.group(2, 3)):
        return None
    return match[1], match[2], match[3], match[4]


def is_prose(text: str) -> bool:
    return bool(re.search(r"[A-Za-z]{4}", re.sub(r"\\[a-zA-Z]+|sqrt", "", text)))


def without_text_commands(text: str) -> str:
    return re.sub(r"\\text\{([^{}]*)\}", r"\1", text)
