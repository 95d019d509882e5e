"""Training pairs from references alone: a right and a wrong answer in one style, so that style gives no label away."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

from tinyv.rules.math.normalize.escapes import repair_escapes
from tinyv_trl.judge_training.answer_parts import is_prose
from tinyv_trl.judge_training.descriptions import description, words_typeset
from tinyv_trl.judge_training.paraphrases import PARAPHRASES, sentence_start
from tinyv_trl.judge_training.rewrites import FORMS, TYPINGS, Style
from tinyv_trl.judge_training.wrong_answers import evasion, near_miss

# A policy's wrong answers are often not near the reference at all.
FAR_MISS_SHARE = 0.25
EVASION_SHARE = 0.2
SENTENCE_SHARE = 0.25
# Descriptions stand for many kinds of answer, so they get this many turns where a style gets one.
DESCRIPTION_TURNS = 4
MAX_REFERENCE_CHARS = 300


class Source(NamedTuple):
    question: str
    reference: str


@dataclass(frozen=True)
class TrainingPair:
    question: str
    reference: str
    answer: str
    label: bool
    style: str
    labelled_by: str
    rule: str | None = None


ContrastivePair = tuple[TrainingPair, TrainingPair]


def generated_pairs(sources: Sequence[Source], rng: random.Random) -> Iterator[ContrastivePair]:
    """The styles take turns, so that those which fit any reference do not crowd out the rare ones."""
    usable = [(source, _mended(source.reference)) for source in sources if len(source.reference) <= MAX_REFERENCE_CHARS]
    styles = [_in_style(style, usable, rng) for style in (*FORMS, *PARAPHRASES, *TYPINGS)]
    for turn in zip_longest(*styles, *[_described(len(usable) // 2, rng)] * DESCRIPTION_TURNS):
        yield from filter(None, turn)


def with_evasions(contrast: ContrastivePair, rng: random.Random) -> ContrastivePair:
    """Now and then an evasion takes the wrong answer's place, in every style alike."""
    right, wrong = contrast
    if rng.random() < EVASION_SHARE and (found := evasion(_mended(right.reference), rng)):
        return right, replace(wrong, style=found[0], answer=found[1], labelled_by="construction")
    return contrast


def _in_style(style: Style, mended: Sequence[tuple[Source, str]], rng: random.Random) -> Iterator[ContrastivePair]:
    fitting = [(source, text) for source, text in mended if style(text, rng) != text]
    rng.shuffle(fitting)
    for source, text in fitting:
        # Between two answers in words, the rule could not tell that they happen to mean the same.
        far = rng.random() < FAR_MISS_SHARE and not (is_prose(text) and not re.search(r"\d", text))
        miss = rng.choice(fitting)[1] if far else near_miss(text, rng)
        if miss is None:
            continue
        steps = [style, rng.choice(TYPINGS)] if style not in TYPINGS and rng.random() < 0.5 else [style]
        seed = rng.random()
        right, wrong = _rewritten(text, steps, seed), _rewritten(miss, steps, seed)
        # A change that the style hides, or that keeps it from applying, would teach the wrong thing.
        if _letters(right) == _letters(wrong) or right == text or _rewritten(miss, [style], seed) == miss:
            continue
        reference = source.reference
        if rng.random() < 0.5:
            reference, right, wrong = right, text, miss
        start = sentence_start(source.question)
        if start and not any(map(is_prose, (reference, right, wrong))) and rng.random() < SENTENCE_SHARE:
            if rng.random() < 0.5:
                reference = f"{start} {reference}"
            else:
                right, wrong = f"{start} {right}", f"{start} {wrong}"
        yield contrastive_pair(source.question, reference, right, wrong, style.__name__)


def _described(count: int, rng: random.Random) -> Iterator[ContrastivePair]:
    for _ in range(count):
        question, reference, right, wrong = description(rng)
        if rng.random() < 0.5:
            right, wrong = words_typeset(right), words_typeset(wrong)
        yield contrastive_pair(
            question, words_typeset(reference) if rng.random() < 0.3 else reference, right, wrong, "described"
        )


def contrastive_pair(
    question: str, reference: str, right: str, wrong: str, style: str, labelled_by: str = "construction"
) -> ContrastivePair:
    pair = TrainingPair(question, reference, right, True, style, labelled_by)
    return pair, replace(pair, answer=wrong, label=False)


def _rewritten(text: str, steps: Sequence[Style], seed: float) -> str:
    for step in steps:
        text = step(text, random.Random(seed))
    return text


def _mended(reference: str) -> str:
    text = re.sub(r"(?<!\\)\$([^$]+)\$", r"\1", repair_escapes(reference))
    return text.strip().removesuffix(".").strip()


def _letters(text: str) -> str:
    return "".join(text.casefold().split())
