"""Answers that are announced in words, by a heading, by a tag or in a concluding sentence, and not boxed."""

import re

from tinyv.extraction.statements import MAX_ANSWER_CHARS, MAX_STATEMENTS, VALUE, WORD, Statement, count_words, is_prose
from tinyv.extraction.words import ANSWER, ANSWER_WORDS, ASIDE, DOUBT, FINAL, IS, OR, RULED_OUT, THEREFORE

_EMPHASIS = r"[*_\"'\]】} \u00a0]{0,4}"
_ADVERB = r"(?:actually|really|indeed|therefore|thus|then|just|simply|equal to)\b"
_NOUN = rf"{ANSWER}(?: {FINAL})?"
_TAG = r"<(?P<tag>(?:final_)?answer|(?-i:SOLUTION))>"
_VERB = rf"(?P<verb>(?:(?:to|of|for) (?:the|this) (?:question|problem) )?[应就]?{IS}(?: {_ADVERB})?){_EMPHASIS}[:：]?"
_SEPARATOR = r"[:：]|(?<=[】\]])|[-—–](?= )|(?<= )(?=\d+\.?\Z)"
# GSM8K's mark. With a title after a small number, it is a Markdown heading.
_HASHES = (
    r"(?<!#)####(?=[ *]{0,4}(?-i:(?:[a-z] ?= ?)?[-−$\\(€£]{0,3}(?:\d|[a-z]+\{|pi|(?:[A-E]|[Yy]es|[Nn]o)\b(?! ))"
    r"(?:(?!\. |[A-Z][a-z]{2})[^\n]){0,60}(?:\.?(?![^\n])|(?<=\d\d)(?<! 1\d)\. )))"
)
_NUMBERED_HEADINGS = re.compile(r"#### 1[. ]*\n\s*+[^#]++#### 2[. ]*\n")
_PHRASE = re.compile(
    rf"{_TAG}|{_HASHES}|(?<!/){_NOUN}{_EMPHASIS}(?:{_VERB}|{_SEPARATOR}|(?P<heading>(?=\n)))|\bans\.(?= )|故[选填]",
    re.IGNORECASE,
)
_FIRST_WORDS = (*ANSWER_WORDS, "<answer", "<final_answer", "<solution", "####", "故")
_LABEL_START = re.compile(
    r"(?:\A|[\n.!?。])[\W\d_]*(?:step \d+\W*)?(?:\\?text\w*\{\W*)?(?:(?:the|my) )?(?:[^\W\d]+[ _]|\w\w?)?\Z",
    re.IGNORECASE,
)
_HEADING_START = re.compile(r"(?i)(?:(?:\A|\n)[\W\d_]*(?:\\?text\w*\{)?(?:the |окончательный |最终)?|final )\Z")
_OPEN_TEXT = re.compile(r"\\(?:text\w*|math(?:rm|bf)|mbox)\{[^{}]*\Z")
_LAYOUT = r"(?:[\s*_:：]|\\(?:q?quad\b|[ ,;:]))*+"
_VALUE_START = re.compile(rf"{_LAYOUT}(?P<closed>\}}{_LAYOUT})?(?=.)", re.DOTALL)
_FORMULA_OR_END = re.compile(
    r"\\\$|\$\$[^$]*\$\$|\$[^$\n]+\$|\\\[(?:(?!\\\[).)*?\\\]|\\begin\{(\w+)\}(?:(?!\\begin).)*?\\end\{\1\}"
    r"|(?:[:：][ *]*|\b(?:is|are|equals) ?)\n\s*"
    r"|(?P<end>(?<!\.)\.(?=[*_]*(?:\s|\Z))|[\n。]|．(?!\d)|[<\[]/[a-zA-Z_]+[>\]]|\\\]|\$\$"
    r"|(?<=\d)(?:[ ,(]+(?:because|since|Explanation|This)\b| \(\d+ ?[+×*][-+×*/\d ]+\)))",
    re.DOTALL,
)
_ITEM = r"[ \t]*(?:[-*•] |\(?(?:[a-h]|i{1,3})\) |\(?\d\) |\d\. |\$?[a-zA-Z](?:_\w)? ?=)[^\n]+"
_NUMBER_LINE = r"-?\d[\d./]*(?![^\n])"
_ITEMS = re.compile(rf"{_ITEM}(?:\n{{1,2}}{_ITEM})+|{_NUMBER_LINE}(?:\n+{_NUMBER_LINE})+")
_BULLET = re.compile(r"\A\s*(?:[-*•]|\d\.) ")
_DELIMITED = re.compile(r"\$+([^$]*)\$+|\\\(((?:(?!\\\().)*)\\\)|\\\[((?:(?!\\\[).)*)\\\]|\"([^\"]*)\"", re.DOTALL)
_WRAPPING = re.compile(r"\A[^\d\n$\\]+(?:[:：][ *]*|\b(?:is|are|equals) ?)\n\s*|(?: ?です|である|입니다|이다)\Z")
_BOLD = re.compile(r"\*\*(?![\d(a-z])|(?<![\w)])\*\*")
_CHINESE_SENTENCE = re.compile(
    r"[\u4e00-\u9fff， ]*+(-?\d[\d./]*+[%％]?) ?"
    r"([万亿千百]*(?:(?:平方|立方)?(?:[千厘分毫]?米|公里)|公[顷斤]|[千毫]?[克升]|吨|小时|分钟|秒)?)[\u4e00-\u9fff]*"
)
_CHINESE_QUALIFIER = re.compile(
    "[不没非或负半多余几两二三四五六七八九十]|[大小少高低]于|超过|以[上下内]|分之|根号|次方|的[平立]方|倒数|相反"
)
_NEXT_GUESS = re.compile(rf"[ ,;，]*+(?:{OR.pattern}|{DOUBT.pattern})", re.IGNORECASE)
_CALCULATION = re.compile(r"\d ?[-+*/×x] ?\d+ ?=")
_FINISHED = re.compile(r"(?:(?<!\.)[.!。](?:[*_\"$]|\\[)\]]|\s)*|\$\$|\\\]|\w\*\*)\Z")
_ENDS_IN_A_UNIT = re.compile(rf"(?i){THEREFORE.pattern}[^.\n]*\d (?:square |cubic )?(?!minus|plus|times)\w{{3,}}s\Z")
_FAREWELL = re.compile(r"(?:\s+(?:(?:I )?[Hh]ope|(?:Please l|L)et me know|Feel free)\b[^\d\n]{0,100})\Z")
_NEW_SENTENCE = re.compile(
    r"(?<=[^.][.!?])(?<![MD][rs]\.)(?<!Mrs\.)\s+(?![a-z$\\)]|\Z)|(?<=[。！？])(?!\Z)|\n\s*(?=[-*# ]*[^\W\d]{2})"
)
_UNDER_WAY = re.compile(r"(?:first|second|next|now|then|let|step|given|we (?:know|are|need))\b", re.IGNORECASE)
_NAMES_A_VALUE = re.compile(rf"(?:{IS}|equals|gives|get|[=:])(?:[\s:*$]|\\[(\[])*[-(]?(?:\d|\\[a-z$]|[A-E]\W*\Z)")


def find_phrases(text: str, start: int) -> list[Statement]:
    """What the last phrases after `start` name."""
    found = _matches(text, start)[-MAX_STATEMENTS:]
    statements: list[Statement] = []
    for phrase, following in zip(found, [*found[1:], None], strict=False):
        statement = _read(text, phrase)
        if following and (guess := _NEXT_GUESS.search(text, statement.start, min(statement.end, following.start()))):
            statement = statement._replace(end=guess.start(), content=_value(text[statement.start : guess.start()]))
        # "Final answer: The answer is 5" states it once.
        if not following or (statement.content and statement.end <= following.start()):
            statements.append(statement)
    # A model that repeats its answer up to the token limit may stop inside a formula.
    if len(statements) > 1 and statements[-1].content.count("{") > statements[-1].content.count("}"):
        statements.pop()
    # "Answer:" may also open the work that a later sentence concludes.
    rest = text[statements[-1].end :] if statements and _is_work(statements[-1].content) else ""
    return (
        []
        if rest and "Explanation" not in rest[:24] and concluding_sentence(rest, needs_therefore="\n" in rest[:4])
        else statements
    )


def bare_value(text: str, after_a_sum: bool) -> str:
    """The text, or the result of its last sum, if that is one value. After reasoning, no more need be said."""
    value = _value(_CALCULATION.split(text)[-1] if after_a_sum else text) if len(text) <= MAX_ANSWER_CHARS else ""
    is_value = VALUE.search(value) or re.fullmatch(r"\(?[A-J]\)?", value)
    return value if is_value and "\n" not in value and count_words(value) <= 1 else ""


def concluding_sentence(text: str, has_ended: bool = False, needs_therefore: bool = False) -> str:
    """The last sentence without its "Therefore", if it is whole and asserts a result."""
    text = _FAREWELL.sub("", text[-MAX_ANSWER_CHARS:])
    if not (_FINISHED.search(text) or _ENDS_IN_A_UNIT.search(text) or (has_ended and not text.endswith("?"))):
        return ""
    *earlier, last = (sentence.lstrip("-*#. ") for sentence in _NEW_SENTENCE.split(text))
    therefore = THEREFORE.match(last, step.end() if (step := re.match(r"Step \d+\W+", last)) else 0)
    sentence = last[therefore.end() if therefore else 0 :].lstrip(" ,，:*")
    # The same words around another number are a row of guesses.
    repeats = earlier and earlier[-1] != last and WORD.findall(earlier[-1]) == WORD.findall(last)
    if repeats or _UNDER_WAY.match(sentence) or (OR.match(sentence) and sentence[1:2] != " "):
        return ""
    mentions_one = re.fullmatch(r"\D+(?:[\d.,/]++\D{8,})?\d[\d.,/]*\D*", sentence) and is_prose(sentence)
    is_open = needs_therefore or any(cue.search(sentence) for cue in (ASIDE, DOUBT, RULED_OUT))
    concludes = therefore and (VALUE.search(sentence) or re.search(IS, sentence))
    states = (mentions_one or _NAMES_A_VALUE.search(sentence)) and not is_open
    return " ".join(_value(sentence).split()) if concludes or states else ""


def _matches(text: str, start: int) -> list[re.Match[str]]:
    """Trying `_PHRASE` only where one can begin is many times as fast as a search."""
    lowered = text[start:].replace("İ", "i").lower()  # That letter alone grows longer.
    places = {start + at.start() for word in _FIRST_WORDS if word in lowered for at in re.finditer(word, lowered)}
    has_headings, found = _NUMBERED_HEADINGS.search(text, start), []
    for place in sorted(places):
        if place >= start and (phrase := _PHRASE.match(text, place)):
            start = phrase.end()
            is_label = phrase["heading"] is None or _HEADING_START.search(text[max(place - 40, 0) : place])
            found += [phrase] if is_label and not (has_headings and phrase[0] == "####") else []
    return found


def _read(text: str, phrase: re.Match[str]) -> Statement:
    before, is_finished = text[max(phrase.start() - 40, 0) : phrase.start()], _FINISHED.search(text[-20:])
    text = text[: phrase.end() + 2 * MAX_ANSWER_CHARS]
    layout = _VALUE_START.match(text, phrase.end())
    start = layout.end() if layout else len(text)
    in_text = _OPEN_TEXT.search(before + phrase[0]) is not None and not (layout and layout["closed"])
    if phrase["tag"] and (end := text.find(f"</{phrase['tag']}>", start)) >= 0:
        content = _joined_lines(text[start:end])
    elif items := _ITEMS.match(text, start):
        end, content = items.end(), _joined_lines(items[0])
    else:
        end = next((mark.start() for mark in _FORMULA_OR_END.finditer(text, start) if mark["end"]), len(text))
        content = text[start:end].replace("}", "", int(in_text))
        if phrase[0].rstrip(": ").endswith('"'):
            content = re.sub(r',?\s*(?:"\w+":.*)?(?<!\\)\}?\s*\Z', "", content, count=1)
    value = _value(content)
    opens = bool(phrase["tag"] or phrase["heading"] is not None or phrase[0] == "####" or _LABEL_START.search(before))
    is_sure = is_finished and value and not WORD.match(value) if phrase["verb"] else value
    is_firm = opens and bool(is_sure) and (not _is_work(value) or bool(is_finished and VALUE.search(value)))
    return Statement(start, end, value, True, opens and not phrase["verb"], is_firm)


def _is_work(content: str) -> bool:
    return is_prose(content) or bool(_CALCULATION.search(content))


def _joined_lines(text: str) -> str:
    """Lines that each hold a value become a list. Those of one formula, or of prose, stay as they are."""
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) < 2 or re.search(r"\\\[|\$\$|\\begin|:\s*\n", text):
        return text
    return ", ".join(_value(_BULLET.sub("", line)).rstrip(",;") for line in lines)


def _value(text: str) -> str:
    text = _BOLD.sub("", text).strip("*_` \t\r\n")
    text = _WRAPPING.sub("", text if text.endswith(("..", r"\right.")) else text.rstrip(".。"))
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
