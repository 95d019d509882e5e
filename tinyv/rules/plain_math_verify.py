"""`verifier_rule: math_verify`: Math-Verify as it comes, with the reference and the answer in boxes."""

import logging

from math_verify import parse, verify

from tinyv.rules.no_eval import forbid_eval

# It warns that its own time-outs are off. The worker's take their place.
logging.getLogger("math_verify").setLevel(logging.ERROR)


def compare(reference: str, answer: str) -> bool:
    gold, target = (parse(rf"\boxed{{{text}}}", parsing_timeout=0) for text in (reference, answer))
    return verify(gold, target, timeout_seconds=None)


# The parser's first use is slow, which must not count against a row. Only a worker imports this module.
compare(r"\frac{\sqrt{x}}{2^{y}}+\sin(z)", r"\pi\cdot(x-1)")
forbid_eval()
