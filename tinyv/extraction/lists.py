"""Several statements that make one answer: the parts of a problem, a list of values, or guesses."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Literal

from tinyv.extraction import words
from tinyv.extraction.statements import Statement, count_words, is_prose, lead_before, plain, split_lead, without_layout

# In a step, the second statement follows from the first, or corrects it.
_Link = Literal["step", "list", "alternative"]

_MAX_LIST_CHARS = 120
_MAX_LABEL_WORDS = 5
# So few words, in any language, derive nothing.
_MAX_JOINING_WORDS = 2

_VARIABLE = re.compile(r"(?<![\w\\^+*/-])((?:[A-Za-z]|\\[a-z]{2,7})(?:_\{? ?\w{1,3} ?\}?)?(?:\([a-z]\))?)[ &]*=\s*\Z")
_ITEM_MARK = re.compile(r"^ ?(?:[-•+>|]|\(?(?:[a-h]|i{1,3}|\d{1,2})[).])(?=\s|\Z)", re.MULTILINE)
_BARE_ITEM = re.compile(rf"\n{_ITEM_MARK.pattern}\Z", re.MULTILINE)
_REMARK = re.compile(r"\A[(（][^()（）\n]{3,80}[)）]")
_CALCULATION = re.compile(r"=\s*\Z|\w ?[-+/] ?\w+ ?=")
_OPERATOR_AT_END = re.compile(r"(?:[-+/^×·]|\\(?:cdot|times|div))\Z")
_WHOLE_NUMBER = re.compile(r"-?\d+")
_OPENERS = ("", "but", "wait", "it", "but it")
_PUNCTUATION = " \n,;:.()，；：。（）-–—…"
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
    if len(statements) < 2 or not statements[-1].content:
        return statements[-1].content if statements else ""
    return _lettered_parts(text, statements) or _join(text, *_closing_run(text, statements))


def _closing_run(text: str, statements: Sequence[Statement]) -> tuple[list[Statement], bool]:
    """The statements after the last step or correction, and whether they are offered as alternatives."""
    run, links = [statements[-1]], []
    for earlier in reversed(statements[:-1]):
        links.append(_link(text, earlier, run[-1]))
        if links[-1] == "step":
            break
        run.append(earlier)
    return [statement for statement in reversed(run) if statement.content], "alternative" in links


def _join(text: str, run: list[Statement], alternatives: bool) -> str:
    if len(run) < 2:
        return run[0].content if run else ""
    values = [statement.content for statement in run]
    labels = [_VARIABLE.search(text[max(each.start - 40, 0) : each.start].rstrip(" $")) for each in run]
    if all(labels):
        values = [f"{label[1]} = {value}" for label, value in zip(labels, values, strict=True) if label]
    if len(set(map(without_layout, values))) == 1:
        return run[-1].content
    # Names such as "Area" and "Perimeter" are kept, if each statement has its own.
    leads = map(partial(lead_before, text), [each.start for each in run], [0, *(each.end for each in run)])
    names = [name[1] for lead in leads if (name := _QUANTITY.fullmatch(lead)) and not _NO_QUANTITY.search(lead)]
    if not alternatives and len(set(names)) == len(run):
        values = [rf"\text{{{name}}}: {value}" for name, value in zip(names, values, strict=True)]
    return (r" \text{ or } " if alternatives else ", ").join(values)


def _lettered_parts(text: str, statements: Sequence[Statement]) -> str:
    """As "(a) 3, (b) 5", if the statements stand under such marks, however much work lies between them."""
    names, name, end = [], "", 0
    for statement in statements:
        if marks := _PART_MARK.findall(plain(text[end : statement.start])):
            name = "".join(marks[-1]).translate(_TO_LATIN)
        names.append(name)
        end = statement.end
    parts: dict[str, list[Statement]] = {}
    for name, group in groupby(reversed(list(zip(names, statements, strict=True))), lambda pair: pair[0]):
        if not name or name in parts:
            break
        parts[name] = [statement for _, statement in group][::-1]
    given = {name.lower() for name in parts}
    # A part that asks for a proof has no box, so letters may be missing.
    lettered = given <= set("abcdefgh")
    if len(given) < 2 or not (lettered or any(given == set(series[: len(given)]) for series in _NUMBERINGS)):
        return ""
    # The marks may be those of choices, or of cases after which the response sums up.
    last, run = parts[names[-1]], _closing_run(text, parts[names[-1]])[0]
    gap = text[last[0].end : run[0].start]
    is_whole = not lettered or len(run) > 1 or "," in run[0].content or re.search(words.ANSWER, gap, re.IGNORECASE)
    if ("\n" in gap and is_whole) or (lettered and plain(last[-1].content).strip("() ") in parts):
        return ""
    return ", ".join(f"({name}) {_join(text, *_closing_run(text, parts[name]))}" for name in reversed(parts))


def _link(text: str, first: Statement, second: Statement) -> _Link:
    prose = plain(text[first.end : second.start])
    if (remark := _REMARK.match(prose)) and not words.TAKEN_BACK.search(remark[0]):
        prose = prose[remark.end() :]
    # Two whole numbers can't be two forms of one value.
    rivals = all(_WHOLE_NUMBER.fullmatch(each.content) for each in (first, second))
    earlier, lead = split_lead(_ITEM_MARK.sub("", prose))
    if _offers_another(lead, rivals):
        return "alternative"
    # A phrase sums up what came before, unless it only carries on a row of phrases that each name a value.
    if second.is_phrase and (not first.is_phrase or is_prose(first.content) or is_prose(second.content)):
        return "step"
    first_lead = lead_before(text, first.start)
    if prose == "=":
        return "list" if rivals and not _OPERATOR_AT_END.search(first_lead) else "step"
    return "list" if _lists(prose, first_lead, earlier, lead) else "step"


def _offers_another(lead: str, rivals: bool) -> bool:
    """A cue counts at either end of the lead. Further in, it may echo the question: "multiples of 2 or 3"."""
    if not rivals and words.RESTATEMENT.search(lead):
        return False
    lead = _VARIABLE.sub("", lead).strip(_PUNCTUATION)
    is_short = count_words(lead) <= _MAX_LABEL_WORDS and not words.THEREFORE.match(lead)
    doubts = any(is_short or _at_an_end(word) for word in words.DOUBT.finditer(lead))
    has_or = any(_at_an_end(word) and (len(word[0]) > 1 or len(lead) == 1) for word in words.OR.finditer(lead))
    return doubts or (has_or and not words.TAKEN_BACK.search(lead))


def _at_an_end(word: re.Match[str]) -> bool:
    return word.end() == len(word.string) or word.string[: word.start()].lower().strip(_PUNCTUATION) in _OPENERS


def _lists(prose: str, first_lead: str, earlier: str, lead: str) -> bool:
    """`prose` lies between the statements. It is the `earlier` sentences, and the `lead` into the second."""
    if _BARE_ITEM.search(prose[-20:]) and _ITEM_MARK.fullmatch(first_lead):
        return True
    if len(prose) > _MAX_LIST_CHARS and count_words(prose):
        return False
    directly = count_words(earlier) <= _MAX_JOINING_WORDS and not words.STEP.search(earlier)
    if directly and _are_parallel(first_lead, lead):
        return True
    prose = prose[-_MAX_LIST_CHARS:]
    joint = _VARIABLE.sub("", prose)
    if any(cue.search(joint) for cue in (words.STEP, words.TAKEN_BACK, words.RESTATEMENT, _CALCULATION)):
        return False
    same_sentence = not re.search(r"[.!?。]", earlier)
    new_equation = joint != prose and not same_sentence
    if count_words(joint) <= (0 if new_equation else _MAX_JOINING_WORDS):
        return True
    if same_sentence and words.AND.search(joint):
        return True
    are_labels = all(
        each.endswith((":", "：", "|")) and count_words(each) <= _MAX_LABEL_WORDS for each in (first_lead, lead)
    )
    return directly and (bool(_ITEM_MARK.search(prose)) or are_labels)


def _are_parallel(first_lead: str, lead: str) -> bool:
    """The same words lead into both, as in "Try 1:" and "Try 2:", or a pair does, as "least" and "greatest"."""
    if any(cue.match(first_lead) and cue.match(lead) for cue in (words.ASIDE, words.COUNTERPART)):
        return True
    first, second = (re.sub(r"[\W\d]+", " ", text.lower()).split() for text in (first_lead, lead))
    return bool(second) and first == second and "step" not in second and not _CALCULATION.search(lead)
