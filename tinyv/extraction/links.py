"""How the text between two statements links them."""

import re
from enum import Enum, auto

from tinyv.extraction.statements import Statement, count_words, is_prose, lead_before, plain, split_lead
from tinyv.extraction.words import AND, CONDITION, COUNTERPART, DOUBT, FAULT, OR, RATHER, RESTATEMENT, STEP

_MAX_LIST_CHARS = 120
_MAX_LABEL_WORDS = 5
# So few words, in any language, derive nothing.
_MAX_JOINING_WORDS = 2

VARIABLE = re.compile(r"(?<![\w\\^+*/-])((?:[A-Za-z]|\\[a-z]{2,7})(?:_\{? ?\w{1,3} ?\}?)?(?:\([a-z]\))?)[ &]*=\s*\Z")
_ITEM_MARK = re.compile(r"^ ?(?:[-•+>|]|\(?(?:[a-h]|i{1,3}|\d{1,2})[).])(?=\s|\Z)", re.MULTILINE)
_BARE_ITEM = re.compile(rf"\n{_ITEM_MARK.pattern}\Z", re.MULTILINE)
_REMARK = re.compile(r"\A[(（][^()（）\n]{3,80}[)）]")
_CALCULATION = re.compile(r"=\s*\Z|\w ?[-+/] ?\w+ ?=")
_OPERATOR_AT_END = re.compile(r"(?:[-+/^×·\d]|\\(?:cdot|times|div))\Z")
_WHOLE_NUMBER = re.compile(r"-?\d+")
_PUNCTUATION = " \n,;:.()，；：。（）-–—…"


class Link(Enum):
    STEP = auto()  # The second follows from the first, or corrects it.
    LIST = auto()
    ALTERNATIVE = auto()


def link(text: str, first: Statement, second: Statement) -> Link:
    prose = plain(text[first.end : second.start])
    if (remark := _REMARK.match(prose)) and not FAULT.search(remark[0]):
        prose = prose[remark.end() :]
    # Two whole numbers can't be two forms of one value.
    rivals = all(_WHOLE_NUMBER.fullmatch(each.content) for each in (first, second))
    earlier, lead = split_lead(_ITEM_MARK.sub("", prose))
    if _offers_another(lead, rivals):
        return Link.ALTERNATIVE
    # A phrase sums up what came before, unless it only carries on a row of phrases that each name a value.
    if second.is_phrase and (not first.is_phrase or is_prose(first.content) or is_prose(second.content)):
        return Link.STEP
    first_lead = lead_before(text, first.start)
    if prose == "=":
        return Link.LIST if rivals and not _OPERATOR_AT_END.search(first_lead) else Link.STEP
    return Link.LIST if _lists(prose, first_lead, earlier, lead) else Link.STEP


def _offers_another(lead: str, rivals: bool) -> bool:
    if RATHER.search(lead) or (not rivals and RESTATEMENT.search(lead)):
        return False
    lead = VARIABLE.sub("", lead).strip(_PUNCTUATION)
    # Inside a sentence, "or" may join anything: "the multiples of 2 or 3 number".
    at_an_end = (word for word in OR.finditer(lead) if word.start() == 0 or word.end() == len(lead))
    return bool(DOUBT.search(lead)) or any(len(word[0]) > 1 or len(lead) == 1 for word in at_an_end)


def _lists(prose: str, first_lead: str, earlier: str, lead: str) -> bool:
    """`prose` lies between the statements. It is the `earlier` sentences, and the `lead` into the second."""
    if _BARE_ITEM.search(prose[-20:]) and _ITEM_MARK.fullmatch(first_lead):
        return True
    if len(prose) > _MAX_LIST_CHARS and count_words(prose):
        return False
    directly = count_words(earlier) <= _MAX_JOINING_WORDS and not STEP.search(earlier)
    if directly and _are_parallel(first_lead, lead):
        return True
    prose = prose[-_MAX_LIST_CHARS:]
    words = VARIABLE.sub("", prose)
    if any(cue.search(words) for cue in (STEP, RATHER, RESTATEMENT, _CALCULATION)):
        return False
    same_sentence = not re.search(r"[.!?。]", earlier)
    new_equation = words != prose and not same_sentence
    if count_words(words) <= (0 if new_equation else _MAX_JOINING_WORDS):
        return True
    if same_sentence and AND.search(words):
        return True
    return directly and (bool(_ITEM_MARK.search(prose)) or (_is_label(first_lead) and _is_label(lead)))


def _are_parallel(first_lead: str, lead: str) -> bool:
    """The same words lead into both, as in "Try 1:" and "Try 2:", or a pair does, as "least" and "greatest"."""
    if any(cue.match(first_lead) and cue.match(lead) for cue in (CONDITION, COUNTERPART)):
        return True
    first, second = (re.sub(r"[\W\d]+", " ", text.lower()).split() for text in (first_lead, lead))
    return bool(second) and first == second and "step" not in second and not _CALCULATION.search(lead)


def _is_label(lead: str) -> bool:
    return lead.endswith((":", "：", "|")) and count_words(lead) <= _MAX_LABEL_WORDS
