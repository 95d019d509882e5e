"""Lists that were saved as text, by `json.dumps`, by Python's `str` or by NumPy's, which writes no commas."""

import json
import re

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ITEM = rf"{_STRING}|-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?"
_LIST = re.compile(rf"\s*+(?:\[\s*+){{1,2}}(?:(?:{_ITEM})\s*+,?\s*+)++(?:\]\s*+){{1,2}}", re.DOTALL)
_OTHER_WRAPPING = re.compile(r"""\s*(?:array\((\[.*\]), dtype=[^()]+\)|[({](["'].*["'],?)[)}])\s*""", re.DOTALL)
_ESCAPE = re.compile(r"""\\[\\"'/]|\\n(?!e|ot|u|abla)|(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-f]{2}""")


def written_list(text: str, *, of_numbers: bool = False) -> list[str] | None:
    """The items, if `text` is a list. Without a quoted item, as in [1, 2], it is maths unless `of_numbers` is set."""
    if wrapped := _OTHER_WRAPPING.fullmatch(text):
        text = wrapped[1] or f"[{wrapped[2]}]"
    if not _LIST.fullmatch(text):
        return None
    items = re.findall(_ITEM, text, re.DOTALL)
    if not (of_numbers or any(item[0] in "\"'" for item in items)):
        return None
    return [_unescaped(item[1:-1]) if item[0] in "\"'" else item for item in items]


def _unescaped(body: str) -> str:
    # Whoever typed ['\frac{1}{2}'] by hand escaped nothing.
    if "\\" in _ESCAPE.sub("", body):
        return body
    return _ESCAPE.sub(lambda escape: json.loads('"' + _as_json(escape[0]) + '"'), body)


def _as_json(escape: str) -> str:
    return "'" if escape == "\\'" else escape.replace("\\x", "\\u00")
