"""A place where a response states an answer, the prose around it, and how much of either is read."""

import re
from itertools import accumulate
from typing import NamedTuple

from tinyv.extraction.words import CJK

# Only this many closing characters of a response are searched. Reasoning blocks may have any length.
MAX_RESPONSE_CHARS = 200_000
# An answer that is longer, or has brackets nested more deeply, is wrong.
MAX_ANSWER_CHARS = 1_000
MAX_NESTING = 20
MAX_STATEMENTS = 64
_LEAD_CHARS = 200
_MOST_WORDS_IN_A_VALUE = 2
_LAYOUT = re.compile(
    r"\\(?:begin|end)\{\w+\*?\}|\\(?:q?quad|text\w*|math(?:rm|bf)|mbox|displaystyle|hline|[()\[\],;:! ])"
    r"|</?(?:br|p|b|ul|ol|li|t[rd]|answer) ?/?>|[$*&{}~`#\u200b-\u200d]"
)
_VALUE_LAYOUT = re.compile(r"[\s$]|\\(?:[()\[\],!]|left|right|displaystyle)|(?<=\\)[dt](?=frac)")
_LINE_BREAK = re.compile(r"\\\\|\\(?:newline|item|par)\b")
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[\n。！？．]")
_BRACKET = re.compile(r"[(\[{]|(?P<closing>[)\]}])")
_COMMAND = re.compile(r"\\[a-zA-Z]+")
VALUE = re.compile(r"\d|\\[a-z]")
WORD = re.compile(rf"[{CJK}]{{1,2}}|(?<![\\\w])[^\W\d_{CJK}]{{2,}}")


class Statement(NamedTuple):
    """A box, or what a phrase names. `content` is empty if there is nothing to read."""

    start: int
    end: int
    content: str
    is_phrase: bool = False
    # It follows a label such as "Answer:", and no verb.
    labelled: bool = False
    # As deliberate as a box, so any amount of explanation may follow.
    is_firm: bool = False


def exceeds_limits(answer: str) -> bool:
    """Whether an answer is too long or too deeply nested to be read."""
    steps = (-1 if closing else 1 for closing in _BRACKET.findall(answer[:MAX_ANSWER_CHARS]))
    depths = accumulate(steps, lambda depth, step: max(depth + step, 0), initial=0)
    return len(answer) > MAX_ANSWER_CHARS or max(depths) > MAX_NESTING


def plain(text: str) -> str:
    """Without LaTeX's and Markdown's layout, empty lines and runs of spaces."""
    lines = _LAYOUT.sub(" ", _LINE_BREAK.sub("\n", text)).split("\n")
    first, *others = (" ".join(line.split()) for line in lines)
    return "\n".join([first, *filter(None, others[:-1]), *others[-1:]])


def split_lead(prose: str) -> tuple[str, str]:
    """Plain text before a statement, as its earlier sentences and the one that leads into the statement."""
    prose = prose.rstrip("\n")
    ends = [end.end() for end in _SENTENCE_END.finditer(prose, max(len(prose) - _LEAD_CHARS, 0))]
    start = ends[-1] if ends else max(len(prose) - _LEAD_CHARS, 0)
    return prose[:start], prose[start:].strip()


def lead_before(text: str, position: int, earliest: int = 0) -> str:
    return split_lead(plain(text[max(position - _LEAD_CHARS, earliest, 0) : position]))[1]


def without_layout(value: str) -> str:
    """For telling whether two statements are the same text."""
    return _VALUE_LAYOUT.sub("", value)


def is_prose(content: str) -> bool:
    return count_words(content) > _MOST_WORDS_IN_A_VALUE


def count_words(text: str) -> int:
    return len(WORD.findall(_COMMAND.sub(" ", text)))
