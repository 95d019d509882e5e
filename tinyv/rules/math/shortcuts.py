"""The cases of the `math` rule that need no worker: the same text, and two short plain numbers."""

import re

from tinyv.types import RuleResult

# A space says nothing beside a sign. 4 3/4 is not 43/4.
_SPACE = re.compile(r"(?<![\w\\\s,.])\s+|(?<![\\\s,])\s+(?![\w\s.])")
_PLAIN_NUMBER = re.compile(r"-?(?:[\d.,/ ]|\{,\}){0,40}(?:\\[dt]?frac(?:\{\d{1,30}\}|\d){2})?")


def settle(reference: str, answer: str, question: str, tolerance: float | None = None) -> RuleResult | None:
    reference, answer = reference.strip(), answer.strip()
    if answer and (reference == answer or _SPACE.sub("", reference) == _SPACE.sub("", answer)):
        return RuleResult("equal", reason="same_text")
    if not (_PLAIN_NUMBER.fullmatch(reference) and _PLAIN_NUMBER.fullmatch(answer)):
        return None
    from tinyv.rules.math.rule import compare  # The command line starts without it.

    return compare(reference, answer, question, tolerance)
