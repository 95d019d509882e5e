"""How much text is read."""

import re

# Only this many closing characters of a response are searched. Reasoning blocks may have any length.
MAX_RESPONSE_CHARS = 200_000
# An answer that is longer, or has brackets nested more deeply, is wrong.
MAX_ANSWER_CHARS = 1_000
MAX_NESTING = 20
MAX_STATEMENTS = 64
MAX_CHARS_AFTER_PHRASE = 500

_BRACKET = re.compile(r"[(\[{]|(?P<closing>[)\]}])")


def exceeds_limits(answer: str) -> bool:
    """Whether an answer is too long or too deeply nested to be read."""
    if len(answer) > MAX_ANSWER_CHARS:
        return True
    depth = 0
    for bracket in _BRACKET.finditer(answer):
        depth = max(depth - 1, 0) if bracket["closing"] else depth + 1
        if depth > MAX_NESTING:
            return True
    return False
