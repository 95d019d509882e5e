"""What a judge learns from: labelled pairs, or chats in which a judge was asked and answered."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tinyv.data.chats import last_content, messages_in
from tinyv.data.instruction import without_instruction
from tinyv.data.pairs import Pair, pair_from_row
from tinyv.data.rows import Row
from tinyv.data.sheet import is_sheet_row
from tinyv.data.sources import open_source
from tinyv.judge.card import PLACEHOLDERS
from tinyv.judge.prompt import Triple
from tinyv.judge.reading import TRUE_OR_FALSE
from tinyv.types import TinyVError

TRAIN_FILE = "train.jsonl"
VALIDATION_FILE = "validation.jsonl"

# The tags of the published judges' wording, and of our general one.
_TAGGED = re.compile(
    r"<question>(?P<question>.*?)</question>\s*"
    r"<(ground_truth_answer|reference)>(?P<reference>.*?)</\2>\s*"
    r"<(model_answer|student)>(?P<answer>.*)</\4>",
    re.DOTALL,
)


class Example(NamedTuple):
    triple: Triple
    label: bool


def read_examples(name: str, template: str) -> list[Example]:
    """Rows without an answer are left out, as no judge is ever asked about them."""
    wordings = (_template_pattern(template), _TAGGED)
    examples = [
        _from_chat(row, wordings) if row.has("conversations") or row.has("messages") else _from_pair(pair_from_row(row))
        for row in open_source(name, None, None, "train").rows
        if row.first_text("label") or not is_sheet_row(row)
    ]
    return [example for example in examples if example.triple.answer.strip()]


def labelled(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Each row needs a label, but for a review sheet, which may be filled in only in part."""
    first_empty, found = None, False
    for pair in pairs:
        if pair.label is not None:
            found = True
            yield pair
        elif pair.from_sheet:
            first_empty = first_empty or pair
        else:
            raise TinyVError(f"{pair.where}: there is no label. Each row needs one: true or false, or 1 or 0.")
    if first_empty and not found:
        raise TinyVError(f"{first_empty.where}: there is no label, nor in a later row. Put 1 or 0 in `label`.")


def problem_key(question: str) -> str:
    """The same for copies of a problem that differ in spacing, case, punctuation or LaTeX layout."""
    text = re.sub(r"\\[a-zA-Z]+", "", unicodedata.normalize("NFKC", without_instruction(question)))
    return "".join(filter(str.isalnum, text.casefold()))


def held_out(triple: Triple, share: float) -> bool:
    """By problem, and the same in every run, so that more data never moves a problem across the split."""
    digest = hashlib.blake2b((problem_key(triple.question) or triple.reference).encode(errors="replace"), digest_size=4)
    return int(digest.hexdigest(), 16) < share * 2**32


def _from_pair(pair: Pair) -> Example:
    [pair] = labelled([pair])
    return Example(Triple(pair.question, pair.reference, pair.answer or ""), bool(pair.label))


def _from_chat(row: Row, wordings: Iterable[re.Pattern[str]]) -> Example:
    """The texts are taken out of the chat's wording, so that the judge learns them in the wording that it will get."""
    column = "messages" if row.has("messages") else "conversations"
    messages = messages_in(row, column)
    asked, reply = last_content(messages, "user"), last_content(messages, "assistant")
    match = next((match for wording in wordings if (match := wording.search(asked))), None)
    if match is None:
        raise row.error(
            "the reference and the answer can't be found in the user's message. Set judge_template to its wording."
        )
    verdict = TRUE_OR_FALSE.from_text(reply, think=True, cut_off=False).probability
    if verdict is None:
        raise row.error(f"the assistant's reply, {reply[-60:]!r}, does not end in the verdict True or False.")
    question = without_instruction(match.groupdict().get("question", ""))
    return Example(Triple(question, match["reference"], match["answer"]), bool(verdict))


def _template_pattern(template: str) -> re.Pattern[str]:
    pattern = re.escape(template.strip())
    for placeholder, name in zip(PLACEHOLDERS, Triple._fields, strict=True):
        pattern = pattern.replace(re.escape(placeholder), f"(?P<{name}>.*?)", 1)
        pattern = pattern.replace(re.escape(placeholder), f"(?P={name})")
    return re.compile(rf"\A\s*{pattern}\s*\Z", re.DOTALL)
