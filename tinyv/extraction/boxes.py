"""Boxes, with what is in them and the rest of the value beside them."""

import re

from tinyv.extraction.statements import MAX_STATEMENTS, Statement, exceeds_limits, lead_before
from tinyv.extraction.words import ANSWER, IS, OR
from tinyv.responses import BOX_TOKENS

_BOX = re.compile(r"\\\\?(?:A?boxed|(?:f|frame|b|oval|double|shadow)box)(?![a-zA-Z])(?:\[[^\[\]\n]{0,40}\]){0,2}\s*")
_BOX_OR_BRACE = re.compile(rf"(?P<box>{_BOX.pattern}\{{?)|\\[\\{{}}]|[{{}}]")
_BRACELESS_CONTENT = re.compile(r"-?\d+(?:\.\d+)?(?=\s*(?:\$|\\[)\]]|\.?\Z))|[A-Za-z](?=\$)")
# "\b" was read as an escape, or the backslash was left out.
_BROKEN_BOX = re.compile(r"(?:\x08|b(?<![\\a-zA-Z]b))oxed(?=\{)")
_DOUBLED_COMMAND = re.compile(r"\\\\(?:[a-zA-Z]{2}|[({%$])")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_LABEL = rf"(?:the )?(?:final )?{ANSWER}(?: is:?| ?[:：]|(?=\}}:))"
_LABEL_IN_BOX = re.compile(rf"(?i)\A(?:\\text\w*\{{ ?{_LABEL} ?\}}:?|(\\text\w*\{{)?{_LABEL})(?:\s|\\[ ,;]|\\quad)*")
_BLANK = rf"(?:[\s.…?_<>~]|\\(?:[lc]?dots?|q?quad|[ ,;])|(?:your|the|final) |{ANSWER}| here)*+"
_NOTHING = rf"\{{(?![<>]\}})(?:\\text\{{{_BLANK}\}}|{_BLANK})\}}|(?=[`$.,)]|\\[{{)]| [a-z]{{2}})"
_BOX_OF_NOTHING = re.compile(rf"\\boxed(?:{_NOTHING})(?P<word>[$`]* [a-z]{{2}})?")
_AWAITS_VALUE = re.compile(rf"(?:\A|=|{IS}|{ANSWER}|{OR.pattern})[ :：]*\Z", re.IGNORECASE)

_REACH, _DEPTH = 60, 4
_GAP = r"(?: |\\[,;! ])*+"
_COMMAND = r"(?:[√π]|\\(?:[dt]?frac|sqrt|pi|binom|l[no]g?|exp|sin|cos|tan|[lr](?:floor|ceil)|left|right)(?![a-zA-Z]))"
_SCALE = r"(?:\\?%|万|亿|(?:\\text\{ ?)?(?:dozen|hundred|thousand|(?:m|b|tr)illion|squared|cubed|and a half)\b\}?)"
_SIGN = r"(?:[-−±]|\\(?:pm|mp)\b)"
_OPERATOR = rf"{_GAP}(?:{_SIGN}|[+*/^×·÷]|\\(?:cdot|times|div)(?![a-z])|plus|minus|times|divided by){_GAP}"
_OPERAND = r"(?:[\d{}()|]|(?<![\\a-zA-Z])[a-zA-Z](?![a-zA-Z']))"
# A hyphen with a space after it is a bullet or a dash, unless it stands in a formula.
_BEFORE = re.compile(
    rf"(?:(?:(?<![-a-zA-Z])|(?=\\)){_SIGN}(?:\$|\\\(|\\[,! ])?|(?:(?<=[=$\[])|(?<=\\\(|is)) ?{_SIGN}{_GAP}|\b0\."
    rf"|{_COMMAND}{_GAP}|{_OPERAND}(?:\.(?=\d)|{_OPERATOR})?"
    r"|\b(?:negative|minus|twice|half of|(?:square|cube) root of) (?:\$|\\\()?)++\Z"
)
_AFTER = re.compile(
    rf"(?:{_OPERATOR}(?=-?(?:{_OPERAND}(?<![a-zA-Z](?= [a-z]{{2}}))|{_COMMAND}))(?!\{{\\circ|[)}}])|{_GAP}{_COMMAND}"
    rf"|(?:\$|\\\))?{_GAP}{_SCALE}|[.,:](?=\d)|!(?= ?(?:\$|\\[)\]]))|{_OPERAND})++"
)
_NEUTRAL = re.compile(r"(?:[{}()\s]|\\left|\\right)*|\((?:[a-h1-9]|i+)\)")
_DELIMITER = re.compile(r"\\?\$|\\[()]")
_PAIR = re.compile(r"[({][^(){}]*[)}]")
_ONE_TERM = re.compile(r"[\w.]+|\\[dt]?frac\{\w+\}\{\w+\}")

_PLAIN = r"(?:[^{}\\<\[\r]|\\[a-zA-Z ,!%$])"
_CLOSING_BOX = re.compile(rf"\\boxed\{{((?=[-\d(]|\\d?frac)(?:{_PLAIN}|\{{{_PLAIN}*+\}})++)\}}(?:[\s$.]|\\[)\]])*+\Z")


def lone_closing_box(text: str) -> str:
    """Most responses end in their only box, with a plain value in it and nothing beside it, which is quick to see."""
    box = _CLOSING_BOX.match(text, max(text.find("box") - 1, 0))
    is_alone = (
        box and text[: box.start()].rstrip("$\\([ ").endswith(("\n", "=", ":", " is")) and text.count("oxed") == 1
    )
    return box[1].strip() if box and is_alone and "box" not in box[1] else ""


def with_plain_boxes(text: str) -> str:
    text = text.replace(BOX_TOKENS[0], r"\boxed{").replace(BOX_TOKENS[1], "}")
    return _BOX_OF_NOTHING.sub(_unless_mentioned, _undoubled(_BROKEN_BOX.sub(r"\\boxed", text)))


def find_boxes(text: str) -> list[Statement]:
    """The last boxes that lie in no other. If the very last is unclosed, it alone, with nothing in it."""
    if not (first := _BOX.search(text)):
        return []
    spans, last_start = _outermost(text, first.start())
    if not spans or spans[-1][1] <= last_start:
        return [Statement(last_start, f"{text}\n".find("\n", last_start), "")]
    bounds = zip([0, *(end for _, end in spans)], spans, strict=False)
    return [_with_its_formula(text, earliest, *span) for earliest, span in list(bounds)[-MAX_STATEMENTS:]]


def _with_its_formula(text: str, earliest: int, start: int, end: int) -> Statement:
    """A box may hold only a part of the value that is written, which ends at a word, a relation or another box."""
    content, head = _content(text[start:end]), text[max(start - _REACH, earliest) : start]
    before, after = _BEFORE.search(head), _AFTER.match(text, end, end + _REACH)
    left, right = _balanced(before[0] if before else "", after[0] if after else "")
    if content in ("", left) or _NEUTRAL.fullmatch(_DELIMITER.sub("", left + right)):
        return Statement(start, end, content)
    term = content if _ONE_TERM.fullmatch(content) else f"({content})"
    return Statement(start - len(left), end + len(right), _DELIMITER.sub("", left + term + right).strip())


def _balanced(left: str, right: str) -> tuple[str, str]:
    """Each side, from the box outwards, up to a bracket that has no partner."""
    unpaired = left + right
    if set(unpaired).isdisjoint("(){}"):
        return left, right
    for _ in range(_DEPTH):
        unpaired = _PAIR.sub(lambda pair: " " * len(pair[0]), unpaired)
    kept_left, kept_right = re.split("[(){}]", unpaired[: len(left)])[-1], re.split("[(){}]", unpaired[len(left) :])[0]
    return left[len(left) - len(kept_left) :], right[: len(kept_right)]


def _unless_mentioned(box: re.Match[str]) -> str:
    """An empty box is a blank answer where a value is due. Elsewhere it is a word: "the result is inside a box"."""
    text, start = box.string, box.start()
    is_due = _AWAITS_VALUE.search(lead_before(text, start, start - 30)) and not box["word"]
    is_format = "answer" in box[0] and text.find("\\boxed{") < start
    return box[0] if is_due and not is_format else f"a box{box['word'] or ''}"


def _undoubled(text: str) -> str:
    """Text that was escaped once too often. A lone backslash shows that the doubled ones are line breaks."""
    if not _DOUBLED_COMMAND.search(text) or set(_ESCAPE.findall(text)) - {"\\", "n"}:
        return text
    return _ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else "\\", text)


def _outermost(text: str, start: int) -> tuple[list[tuple[int, int]], int]:
    """The spans of the closed boxes that lie in no other, and where the last box, closed or not, starts."""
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
    return spans, last_start


def _content(box: str) -> str:
    content = _BOX.sub("", box, count=1)
    content = content[1:-1].strip() if content.startswith("{") else content
    is_nested = _BOX.match(content) and not exceeds_limits(content) and _outermost(content, 0)[0] == [(0, len(content))]
    return _content(content) if is_nested else _LABEL_IN_BOX.sub(lambda label: label[1] or "", _undoubled(content))
