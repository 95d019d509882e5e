"""Replies that never left a reasoning block which a server's chat template opened. Their text does not show it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable

from tinyv.records import Record
from tinyv.responses import as_opened, lacks_opening
from tinyv_eval.provenance import Provenance

logger = logging.getLogger(__name__)

# A model that does not reason writes a stray marker now and then, and one that does ends early now and then.
PLAIN_REPLIES_PER_MARKED = 4


def still_reasoning(saved: Provenance, samples: Iterable[Record]) -> Callable[[Record], bool] | None:
    """The test for such a reply, or None if there is none. All the replies are read, so their order can't matter."""
    if saved.generation.backend != "server" or saved.generation.prompt_template:
        return None
    seen = Counter(map(_kind, samples))
    opens = saved.opens_reasoning
    if opens is None and seen["closes"] > seen["plain"]:
        opens = True
    elif opens is None and seen["plain"] > PLAIN_REPLIES_PER_MARKED * (seen["closes"] + seen["opens"]):
        opens = False
    kinds = set() if opens is False else {"cut_off"}
    # A server that sets reasoning apart gives a plain reply only after the block's end.
    kinds |= {"plain"} if opens and not seen["opens"] else set()
    if not (count := sum(seen[kind] for kind in kinds)):
        return None
    cause = "opens a reasoning block" if opens else "may open a reasoning block, as nothing shows that it does not"
    logger.warning("The server's chat template %s, so %d replies that close none have no answer.", cause, count)
    return lambda sample: _kind(sample) in kinds


def _kind(sample: Record) -> str | None:
    if not sample.generated or not sample.response:
        return None
    if lacks_opening(sample.response):
        return "closes"
    if as_opened(sample.response) == sample.response:
        return "opens"
    return "cut_off" if sample.cut_off else "plain"
