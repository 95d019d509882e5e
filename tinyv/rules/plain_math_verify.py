"""`verifier_rule: math_verify`: Math-Verify as it comes, with the reference and the answer in boxes."""

import logging

from math_verify import parse, verify

# It warns that its own time-outs are off. The worker's take their place.
logging.getLogger("math_verify").setLevel(logging.ERROR)


def compare(reference: str, answer: str) -> bool:
    gold, target = (parse(rf"\boxed{{{text}}}", parsing_timeout=0) for text in (reference, answer))
    return verify(gold, target, timeout_seconds=None)
