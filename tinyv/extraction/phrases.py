"""Answers that are announced in words, by a heading or by a tag, and not boxed."""

import re
from collections.abc import Iterator

from tinyv.extraction.limits import MAX_ANSWER_CHARS, MAX_CHARS_AFTER_PHRASE, MAX_STATEMENTS
from tinyv.extraction.statements import Statement, count_words
from tinyv.extraction.words import ANSWER, ANSWER_WORDS, DOUBT, FINAL, IS, OR

_EMPHASIS = r"[*_\"'\]】} \u00a0]{0,4}"
_ADVERB = r"(?:actually|really|indeed|therefore|thus|then|just|simply|equal to)\b"
_NOUN = rf"{ANSWER}(?: {FINAL})?"
_TAG = r"<(?P<tag>(?:final_)?answer|(?-i:SOLUTION))>"
_VERB = rf"(?P<verb>(?:(?:to|of|for) (?:the|this) (?:question|problem) )?[应就]?{IS}(?: {_ADVERB})?){_EMPHASIS}[:：]?"
_SEPARATOR = r"[:：]|(?<=[】\]])|[-—–](?= )|(?<= )(?=\d+\.?\Z)"
# GSM8K's mark. With a capitalised word after the number, or more work below, it is a Markdown heading.
_HASHES = (
    r"(?<!#)####(?=[ *]{0,4}(?-i:"
    r"(?:[a-z] ?= ?)?[-−$\\(€£]{0,3}(?:\d|[a-z]+\{|pi|(?:[A-E]|[Yy]es|[Nn]o)\b(?! ))"
    r"(?:(?!\. |[A-Z][a-z]{2})[^\n]){0,60}"
    r")\.?(?:\n+####|(?:\n\D{0,100})?\Z))"
)
_PHRASE = re.compile(
    rf"{_TAG}|{_HASHES}|(?<!/){_NOUN}{_EMPHASIS}(?:{_VERB}|{_SEPARATOR}|(?P<heading>(?=\n)))|\bans\.(?= )|故[选填]",
    re.IGNORECASE,
)
_FIRST_WORDS = (*ANSWER_WORDS, "<answer", "<final_answer", "<solution", "####", "故")
_LETTER_OR_HASH = re.compile(r"[^\W\d]|#")
_LABEL_START = re.compile(
    r"(?:\A|[\n.!?。])[\W\d_]*(?:step \d+\W*)?(?:\\?text\w*\{\W*)?(?:(?:the|my) )?(?:[^\W\d]+[ _]|\w\w?)?\Z",
    re.IGNORECASE,
)
_HEADING_START = re.compile(
    r"(?:(?:\A|\n)[\W\d_]*(?:\\?text\w*\{)?(?:the |окончательный |最终)?|final )\Z", re.IGNORECASE
)
_LABEL_IN_BOX = re.compile(rf"(?P<text>\\text\w*\{{ ?)?(?:the )?(?:final )?{_NOUN}(?: is:?|\}}? ?[:：])", re.IGNORECASE)
_OPEN_TEXT = re.compile(r"\\(?:text\w*|math(?:rm|bf)|mbox)\{[^{}]*\Z")
_BEFORE_VALUE = re.compile(r"(?:[\s*_:：]|\\(?:q?quad\b|[ ,;:]))*")
_FORMULA_OR_END = re.compile(
    r"\\\$|\$\$[^$]*\$\$|\$[^$\n]+\$|\\\[(?:(?!\\\[).)*?\\\]|\\begin\{(\w+)\}(?:(?!\\begin).)*?\\end\{\1\}"
    r"|(?:[:：][ *]*|\b(?:is|are|equals) ?)\n\s*"
    r"|(?P<end>(?<!\.)\.(?=[*_]*(?:\s|\Z))|[\n。]|．(?!\d)|[<\[]/[a-zA-Z_]+[>\]]|\\\]|\$\$)",
    re.DOTALL,
)
_ITEM = r"[ \t]*(?:[-*•] |\(?(?:[a-h]|i{1,3})\) |\(?\d\) |\d\. |\$?[a-zA-Z](?:_\w)? ?=)[^\n]+"
_NUMBER_LINE = r"-?\d[\d./]*(?![^\n])"
_ITEMS = re.compile(rf"{_ITEM}(?:\n{{1,2}}{_ITEM})+|{_NUMBER_LINE}(?:\n+{_NUMBER_LINE})+")
_BULLET = re.compile(r"\A\s*(?:[-*•]|\d\.) ")
_DELIMITED = re.compile(r"\$+([^$]*)\$+|\\\(((?:(?!\\\().)*)\\\)|\\\[((?:(?!\\\[).)*)\\\]|\"([^\"]*)\"", re.DOTALL)
_INTRODUCTION = re.compile(r"\A[^\d\n$\\]+(?:[:：][ *]*|\b(?:is|are|equals) ?)\n\s*")
_BOLD = re.compile(r"\*\*(?![\d(a-z])|(?<![\w)])\*\*")
_CHINESE_SENTENCE = re.compile(
    r"[\u4e00-\u9fff， ]*+(-?\d[\d./]*+[%％]?) ?"
    r"([万亿千百]*(?:(?:平方|立方)?(?:[千厘分毫]?米|公里)|公[顷斤]|[千毫]?[克升]|吨|小时|分钟|秒)?)[\u4e00-\u9fff]*"
)
_CHINESE_QUALIFIER = re.compile(
    "[不没非或负半多余几两二三四五六七八九十]|[大小少高低]于|超过|以[上下内]|分之|根号|次方|的[平立]方|倒数|相反"
)
_BARE_VALUE = re.compile(r"\d|\\[a-z]|\A\(?[A-J]\)?\Z")
_NEXT_GUESS = re.compile(rf"[ ,;，]*+(?:{OR.pattern}|{DOUBT.pattern})", re.IGNORECASE)
_POLITE_ENDING = re.compile(r"\s*(?:です|である|입니다|이다)\Z")


def find_phrases(text: str, start: int) -> list[Statement]:
    """What the phrases near the end of the text, and after `start`, name."""
    start = max(start, len(text) - MAX_ANSWER_CHARS - MAX_CHARS_AFTER_PHRASE)
    if not _LETTER_OR_HASH.search(text, start):
        return []
    found = [
        phrase
        for phrase in _matches(text, start)
        if phrase["heading"] is None or _HEADING_START.search(_before(text, phrase))
    ][-MAX_STATEMENTS:]
    statements: list[Statement] = []
    for phrase, following in zip(found, [*found[1:], None], strict=False):
        statement = _read(text, phrase)
        if following and (guess := _NEXT_GUESS.search(text, statement.start, min(statement.end, following.start()))):
            statement = statement._replace(end=guess.start(), content=_value(text[statement.start : guess.start()]))
        # "Final answer: The answer is 5" states it once.
        if not following or (statement.content and statement.end <= following.start()):
            statements.append(statement)
    if len(statements) > 1 and _is_cut_off_copy(statements[-1].content, statements[-2].content):
        statements.pop()
    return statements


def bare_value(text: str) -> str | None:
    """The text itself, if it is one value and no prose. A model that has reasoned may say no more than that."""
    if len(text) > MAX_ANSWER_CHARS:
        return None
    value = _value(text)
    return value if _BARE_VALUE.search(value) and "\n" not in value and count_words(value) <= 1 else None


def without_label(content: str) -> str:
    r"""A box's content without the `\text{Answer: }` that it may begin with."""
    label = _LABEL_IN_BOX.match(content)
    if not label:
        return content
    rest = content[label.end() :]
    if label["text"] and "}" not in label[0]:
        rest = rest.replace("}", "", 1)
    return rest[_skip_layout(rest, 0) :].strip()


def _matches(text: str, start: int) -> Iterator[re.Match[str]]:
    """As `_PHRASE.finditer` gives them. Trying it only where one can begin is many times as fast."""
    lowered = text[start:].replace("İ", "i").lower()  # That letter alone grows longer.
    positions = set()
    for word in _FIRST_WORDS:
        position = -1
        while (position := lowered.find(word, position + 1)) >= 0:
            positions.add(start + position)
    for position in sorted(positions):
        if position >= start and (phrase := _PHRASE.match(text, position)):
            start = phrase.end()
            yield phrase


def _is_cut_off_copy(last: str, earlier: str) -> bool:
    """A model that repeats its answer up to the token limit may stop inside a formula."""
    return last.count("{") > last.count("}") and earlier.startswith(last.lstrip("$"))


def _before(text: str, phrase: re.Match[str]) -> str:
    return text[max(phrase.start() - 40, 0) : phrase.start()]


def _skip_layout(text: str, position: int) -> int:
    layout = _BEFORE_VALUE.match(text, position)
    return layout.end() if layout else position


def _read(text: str, phrase: re.Match[str]) -> Statement:
    before = _before(text, phrase)
    labelled = bool(phrase["tag"] or phrase["heading"] is not None or _LABEL_START.search(before))
    start = _skip_layout(text, phrase.end())
    in_text = _OPEN_TEXT.search(before + phrase[0]) is not None
    if in_text and text.startswith("}", start):
        start, in_text = _skip_layout(text, start + 1), False
    if phrase["tag"] and (end := text.find(f"</{phrase['tag']}>", start)) >= 0:
        content = _joined_lines(text[start:end])
    elif items := _ITEMS.match(text, start):
        end, content = items.end(), _joined_lines(items[0])
    else:
        end = next((mark.start() for mark in _FORMULA_OR_END.finditer(text, start) if mark["end"]), len(text))
        content = text[start:end].replace("}", "", int(in_text))
        if phrase[0].rstrip(": ").endswith('"'):
            content = re.sub(r',?\s*(?:"\w+":.*)?(?<!\\)\}?\s*\Z', "", content, count=1)
    return Statement(start, end, _value(content), phrase.start(), labelled and not phrase["verb"])


def _joined_lines(text: str) -> str:
    """Lines that each hold a value become a list. Those of one formula, or of prose, stay as they are."""
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) < 2 or re.search(r"\\\[|\$\$|\\begin|:\s*\n", text):
        return text
    return ", ".join(_value(_BULLET.sub("", line)).rstrip(",;") for line in lines)


def _value(text: str) -> str:
    text = _BOLD.sub("", text).strip("*_` \t\r\n")
    text = _POLITE_ENDING.sub("", text if text.endswith(("..", r"\right.")) else text.rstrip(".。"))
    text = _INTRODUCTION.sub("", text)
    if delimited := _DELIMITED.fullmatch(text):
        return "".join(delimited.groups("")).strip()
    # The label stood inside the formula, so only the closing delimiter is here.
    if text.endswith(r"\)") and r"\(" not in text:
        text = text.removesuffix(r"\)")
    elif text.count("$") == 1 and not text.endswith(r"\$"):
        text = text.removesuffix("$")
    # Chinese word problems are answered in a full sentence.
    if (sentence := _CHINESE_SENTENCE.fullmatch(text)) and not _CHINESE_QUALIFIER.search(text):
        return sentence[1] + sentence[2]
    return text.strip()
