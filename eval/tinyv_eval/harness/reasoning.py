"""Replies that never left a reasoning block which a server's chat template opened. Their text does not show it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tinyv.records import Record
from tinyv.records.reading import saved_generations
from tinyv.responses import as_opened, lacks_opening
from tinyv_eval.harness.folder import read_provenance

# A model that does not reason writes a stray marker now and then, and one that does ends early now and then.
PLAIN_REPLIES_PER_MARKED = 4


def with_openings(folder: Path) -> Iterator[Record]:
    """Its generations. One that is still reasoning gets the opening marker, as a local model's has."""
    kinds = kinds_still_reasoning(folder)
    for sample in saved_generations(folder):
        yield replace(sample, response=as_opened(sample.response)) if kinds and _kind(sample) in kinds else sample


def kinds_still_reasoning(folder: Path) -> set[str]:
    """Of those that the folder has. All the replies are read, so their order can't matter."""
    saved = read_provenance(folder)
    if saved.generation.backend != "server" or saved.generation.prompt_template:
        return set()
    seen = Counter(map(_kind, saved_generations(folder)))
    opens = saved.opens_reasoning
    if opens is None and seen["closes"] > seen["plain"]:
        opens = True
    elif opens is None and seen["plain"] > PLAIN_REPLIES_PER_MARKED * (seen["closes"] + seen["opens"]):
        opens = False
    kinds = set() if opens is False else {"cut_off"}
    # A server that sets reasoning apart gives a plain reply only after the block's end.
    kinds |= {"plain"} if opens and seen["closes"] >= seen["opens"] else set()
    return {kind for kind in kinds if seen[kind]}


def _kind(sample: Record) -> str | None:
    if not sample.generated or not sample.response:
        return None
    if lacks_opening(sample.response):
        return "closes"
    if as_opened(sample.response) == sample.response:
        return "opens"
    return "cut_off" if sample.cut_off else "plain"
