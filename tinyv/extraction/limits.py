"""How much text is read."""

import re
from itertools import accumulate

# Only this many closing characters of a response are searched. Reasoning blocks may have any length.
MAX_RESPONSE_CHARS = 200_000
# An answer that is longer, or has brackets nested more deeply, is wrong.
MAX_ANSWER_CHARS = 1_000
MAX_NESTING = 20
MAX_STATEMENTS = 64

_BRACKET = re.compile(r"[(\[{]|(?P<closing>[)\]}])")


def exceeds_limits(answer: str) -> bool:
    """Whether an answer is too long or too deeply nested to be read."""
    steps = (-1 if closing else 1 for closing in _BRACKET.findall(answer[:MAX_ANSWER_CHARS]))
    depths = accumulate(steps, lambda depth, step: max(depth + step, 0), initial=0)
    return len(answer) > MAX_ANSWER_CHARS or max(depths) > MAX_NESTING
