"""Benchmarks that list each problem many times, which is how verl is made to score avg@k."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tinyv.data.problems import Problem

logger = logging.getLogger(__name__)

_DELIBERATE_COPIES = 4


def copies_as_samples(problems: Sequence[Problem], name: str) -> list[Problem]:
    """The copies of a problem get its id, so that they are scored as its samples and not as more problems.

    The few duplicates that any large set has by accident stay problems of their own.
    """
    keys = [(each.source, json.dumps(each.prompt), each.reference) for each in problems]
    copies = Counter(keys)
    by_source: dict[str, list[int]] = {}
    for (source, *_), count in copies.items():
        by_source.setdefault(source, []).append(count)
    repeating = {source for source, counts in by_source.items() if _is_deliberate(counts)}
    if not repeating:
        return list(problems)
    ids: dict[tuple[str, str, str], str] = {}
    merged = [
        replace(problem, id=ids.setdefault(key, problem.id)) if problem.source in repeating else problem
        for key, problem in zip(keys, problems, strict=True)
    ]
    sizes = Counter(problem.id for problem in merged).values()
    logger.warning(
        "%s repeats its rows: the %d rows are scored as %d problems with %s samples each. "
        "They differ only at a temperature above 0.",
        *(name, len(merged), len(sizes), " to ".join(map(str, sorted({min(sizes), max(sizes)})))),
    )
    return merged


def first_problems(problems: Sequence[Problem], limit: int | None) -> list[Problem]:
    """Each with all its copies."""
    ids = set(list(dict.fromkeys(problem.id for problem in problems))[:limit])
    return [problem for problem in problems if problem.id in ids]


def problem_count(problems: Sequence[Problem]) -> int:
    return len({problem.id for problem in problems})


def _is_deliberate(counts: list[int]) -> bool:
    """Most rows are copies, or a part of the set is repeated, as when AIME is listed 32 times beside MATH500."""
    often_repeated = sum(count >= _DELIBERATE_COPIES for count in counts)
    return sum(counts) >= 2 * len(counts) or often_repeated >= 2 + len(counts) / 50
