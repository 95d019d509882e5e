"""Find the final answer in a response, in time that is linear in the response's length."""

import re
from typing import NamedTuple

__all__ = ["MAX_ANSWER_CHARS", "MAX_NESTING", "MAX_RESPONSE_CHARS", "exceeds_limits", "extract_answer"]

# Only this many closing characters of a response are searched. Reasoning blocks may have any length.
MAX_RESPONSE_CHARS = 200_000
# An answer that is longer, or has brackets nested more deeply, is wrong.
MAX_ANSWER_CHARS = 1_000
MAX_NESTING = 20

_MAX_PARTS = 64
_MAX_GAP_CHARS = 80
_MAX_CHARS_AFTER_PHRASE = 500

_REASONING_TAGS = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
]

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s*")
_BOX_OR_BRACE = re.compile(rf"(?P<box>{_BOX.pattern}\{{?)|\\[\\{{}}]|[{{}}]")
_BRACELESS_CONTENT = re.compile(r"-?\d+(?:\.\d+)?(?=\s*(?:\$|\\[)\]]|\.?\Z))|[A-Za-z](?=\$)")
_BRACKET = re.compile(r"[(\[{]|(?P<closing>[)\]}])")

_LAYOUT = re.compile(r"\\(?:q?quad|text|mathrm|[()\[\],;!\\ ])|[$*&{}~]")
_LABEL = re.compile(r"(?<![\w\\^+*/-])([A-Za-z](?:_\{?\w{1,3}\}?)?(?:\([a-z]\))?)\s*=\s*\Z")
_ITEM_MARK = re.compile(r"^\s*(?:[-•]|\(?(?:[a-h]|i{1,3}|\d)[).])\s", re.MULTILINE)
_LIST_WORD = re.compile(r"[,;]|\b(?:and|or|while)\b")
_NEW_STEP = re.compile(
    r"[.!?]\s|\w ?[-+/] ?\w+ ?=|\\(?:approx|implies|Rightarrow)|\b(?:so|thus|hence|therefore|then|but|wait|no|not|"
    r"actually|rather|instead|mean|sorry|oops|correct\w*|which|that|giv\w+|get|yield\w*|answer|final\w*|"
    r"total|approximately|about|equivalently|simplif\w+)\b",
    re.IGNORECASE,
)

_PHRASE = re.compile(
    r"\banswers?\b[*_ ]{0,4}(?:(?:to (?:the|this) (?:question|problem) )?(?:is|are)\b[*_ ]{0,4}:?|[:：])"
    r"|\bfinal answer[*_ ]{0,4}(?=\n)|<answer>|^#### (?=-?\$?[\d.,/]+\s*\Z)|答案[是为：:]{1,2}",
    re.IGNORECASE | re.MULTILINE,
)
_FORMULA_OR_END = re.compile(
    r"\\\$|\$\$[^$]*\$\$|\$[^$\n]*\$|\\\[.*?\\\]|(?P<end>(?<!\.)\.(?=[*_]*(?:\s|\Z))|[\n。]|</answer>)",
    re.DOTALL,
)
_RETRACTION = re.compile(r"\b(?:wait|actually|no|wrong|incorrect|mistaken?|or|maybe|perhaps)\b", re.IGNORECASE)
_DELIMITED = re.compile(r"\$+([^$]*)\$+|\\\(((?:(?!\\\().)*)\\\)|\\\[((?:(?!\\\[).)*)\\\]", re.DOTALL)


class _Box(NamedTuple):
    start: int
    end: int
    content: str


def extract_answer(response: str) -> str | None:
    """Return the last box after any reasoning block or, without a box, what a closing phrase names."""
    text = _after_reasoning(response)[-MAX_RESPONSE_CHARS:]
    first_box = _BOX.search(text)
    answer = _from_boxes(text, first_box.start()) if first_box else _from_phrase(text)
    return answer or None


def exceeds_limits(answer: str) -> bool:
    """Whether an answer is too long or too deeply nested to be read."""
    if len(answer) > MAX_ANSWER_CHARS:
        return True
    depth = 0
    for bracket in _BRACKET.finditer(answer):
        depth = max(depth - 1, 0) if bracket["closing"] else depth + 1
        if depth > MAX_NESTING:
            return True
    return False


def _after_reasoning(response: str) -> str:
    # The opening tag may be in the prompt, so a closing tag counts on its own.
    for _, closing in _REASONING_TAGS:
        response = response.rpartition(closing)[2]
    return "" if any(opening in response for opening, _ in _REASONING_TAGS) else response


def _from_boxes(text: str, start: int) -> str:
    spans = _outermost_boxes(text, start)
    if not spans:
        return ""
    boxes = [_read_box(text, *spans.pop())]
    if not boxes[0].content:
        return ""
    while spans and len(boxes) < _MAX_PARTS and _joins_parts(text[spans[-1][1] : boxes[-1].start]):
        boxes.append(_read_box(text, *spans.pop()))
    boxes = [box for box in reversed(boxes) if box.content]
    return _join_parts(text, boxes) if len(boxes) > 1 else boxes[0].content


def _outermost_boxes(text: str, start: int) -> list[tuple[int, int]]:
    """The spans of the closed boxes that lie in no other, or none if the last box is unclosed."""
    spans: list[tuple[int, int]] = []
    opened: list[int | None] = []
    last_start = start
    for token in _BOX_OR_BRACE.finditer(text, start):
        if token["box"]:
            last_start = token.start()
            if token["box"].endswith("{"):
                opened.append(token.start())
            elif bare := _BRACELESS_CONTENT.match(text, token.end()):
                spans.append((token.start(), bare.end()))
        elif token[0] == "{":
            opened.append(None)
        elif token[0] == "}" and opened and (box_start := opened.pop()) is not None:
            while spans and spans[-1][0] > box_start:
                spans.pop()
            spans.append((box_start, token.end()))
    return spans if spans and spans[-1][1] > last_start else []


def _read_box(text: str, start: int, end: int) -> _Box:
    content = _BOX.sub("", text[start:end], count=1)
    content = content[1:-1].strip() if content.startswith("{") else content
    if not exceeds_limits(content) and _outermost_boxes(content, 0) == [(0, len(content))]:
        content = _read_box(content, 0, len(content)).content
    return _Box(start, end, content)


def _joins_parts(gap: str) -> bool:
    """Whether the text between two boxes lists them, rather than leading from one to the other."""
    if len(gap) > _MAX_GAP_CHARS:
        return False
    words, item_marks = _ITEM_MARK.subn(" ", _LAYOUT.sub(" ", gap))
    if item_marks:
        words = words.lstrip(". ")
    if _NEW_STEP.search(words):
        return False
    return bool(item_marks or _LIST_WORD.search(words)) or not _LABEL.sub("", words).strip()


def _join_parts(text: str, boxes: list[_Box]) -> str:
    starts = [max(boxes[0].start - _MAX_GAP_CHARS, 0)] + [box.end for box in boxes[:-1]]
    gaps = [text[start : box.start] for start, box in zip(starts, boxes, strict=True)]
    labels = [_LABEL.search(gap.rstrip(" $")) for gap in gaps]
    parts = [box.content for box in boxes]
    if all(labels):
        parts = [f"{label[1]} = {part}" for label, part in zip(labels, parts, strict=True) if label]
    if len(set(parts)) == 1:
        return boxes[-1].content
    alternatives = any(re.search(r"\bor\b", gap) for gap in gaps[1:])
    return (r" \text{ or } " if alternatives else ", ").join(parts)


def _from_phrase(text: str) -> str:
    tail = text[-(MAX_ANSWER_CHARS + _MAX_CHARS_AFTER_PHRASE) :]
    phrases = list(_PHRASE.finditer(tail))
    if not phrases:
        return ""
    rest = tail[phrases[-1].end() :].lstrip("*_: \t\r\n")
    end = next((mark.start() for mark in _FORMULA_OR_END.finditer(rest) if mark["end"]), len(rest))
    # A phrase that the response goes on from, or takes back, doesn't close it.
    if len(rest) - end > _MAX_CHARS_AFTER_PHRASE or _RETRACTION.search(rest, end):
        return ""
    answer = re.sub(r"\*\*(?![\d(a-z])|(?<![\w)])\*\*", "", rest[:end]).strip("*_` \t\r\n")
    if delimited := _DELIMITED.fullmatch(answer):
        answer = "".join(delimited.groups(""))
    return answer.strip()
