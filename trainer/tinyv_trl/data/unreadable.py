"""How many of the training references the rule can't read, said before any GPU time is spent on them."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

from tinyv.data.problems import Problem
from tinyv.extraction import exceeds_limits
from tinyv.options import VerifierOptions
from tinyv.rules import Case, RuleChecker
from tinyv.rules.pool import WorkerPool, default_worker_count
from tinyv.rules.registry import BUILT_IN_RULES

# Parsing takes milliseconds, so of more references than this a sample is parsed.
MOST_PARSED = 500
EXAMPLES = 5

_PLAIN_NUMBER = re.compile(r"-?\d{1,30}(?:[./]\d{1,30})?|-?\\frac\{\d{1,30}\}\{[1-9]\d{0,30}\}")
_SECONDS_EACH = 5.0
_MATH_READER = "tinyv.rules.math.readable:is_readable"


class Unreadable(NamedTuple):
    """`sample` is the number of references that were tried, if not all were."""

    problems: list[Problem]
    share: float
    sample: int | None


def unreadable_references(problems: Sequence[Problem], options: VerifierOptions) -> Unreadable | None:
    """A user's own rule is not called, as nothing says what reading means to it, or what it costs."""
    rule = options.verifier_rule
    if rule not in BUILT_IN_RULES or options.verifier_setup == "tinyv_only":
        return None
    doubtful = [problem for problem in problems if not _PLAIN_NUMBER.fullmatch(problem.reference)]
    is_sampled = len({problem.reference for problem in doubtful}) > MOST_PARSED
    tried = random.Random(0).sample(doubtful, MOST_PARSED) if is_sampled else doubtful
    readable = _readable(tuple(dict.fromkeys(problem.reference for problem in tried)), rule)
    unread = [problem for problem in tried if not readable[problem.reference]]
    share = len(unread) * len(doubtful) / len(tried) / len(problems) if unread else 0
    return Unreadable(unread, share, len(tried) if is_sampled else None)


def unreadable_report(problems: Sequence[Problem], options: VerifierOptions) -> list[str]:
    """Lines to show."""
    if (unreadable := unreadable_references(problems, options)) is None:
        return []
    rule, (unread, share, sample) = options.verifier_rule, unreadable
    found = (
        f"about {share:.1%} of the {len(problems):,} references, going by a sample of {sample}"
        if sample
        else f"{len(unread):,} of the {len(problems):,} references ({share:.1%})"
    )
    lines = [f"The {rule} rule can't read {found}."]
    if unread:
        answer = "An answer to these in other words" if rule == "math" else "For these, even the reference itself"
        lines[0] += f" {answer} {'needs the judge' if options.uses_judge else 'earns nothing'}:"
        examples = {problem.reference: problem for problem in reversed(unread)}
        for reference, _ in Counter(problem.reference for problem in unread).most_common(EXAMPLES):
            lines.append(f"  {examples[reference].source}, problem {examples[reference].id}: {reference!r:.100}")
    return lines


@lru_cache(maxsize=4)
def _readable(references: tuple[str, ...], rule: str) -> dict[str, bool]:
    """Ours accepts any text for itself, so its parser is asked. The others must accept the reference as an answer."""
    short = [reference for reference in references if not exceeds_limits(reference)]
    if rule == "math":
        with closing(WorkerPool(_MATH_READER, default_worker_count(), _SECONDS_EACH)) as pool:
            results = pool.run([(reference,) for reference in short])
    else:
        with closing(RuleChecker(rule, timeout=_SECONDS_EACH)) as checker:
            results = checker.check([Case("", each, each, f"\\boxed{{{each}}}") for each in short])
    outcomes = {reference: result.outcome == "equal" for reference, result in zip(short, results, strict=True)}
    return dict.fromkeys(references, False) | outcomes
