"""A benchmark of sums, and policies for a fake server whose scores on it are known."""

import json
import re

PLAIN_RULE = "support.plain_rule:compare"


def write_sums(path, count=20, start=0):
    """Problem n asks for n + n."""
    rows = [
        {"id": f"p{n}", "question": f"What is {n} + {n}?", "answer": str(2 * n)} for n in range(start, start + count)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def number(message):
    return int(re.search(r"What is (\d+)", message)[1])


def right_below(limit):
    def reply(message, request):
        n = number(message)
        return f"So it is \\boxed{{{2 * n + (n >= limit)}}}."

    return reply


def five_ways(message, request):
    """By n mod 5: right, right in a form that needs a judge, wrong, without an answer, and cut off."""
    n = number(message)
    text = [f"\\boxed{{{2 * n}}}", f"\\boxed{{{2 * n} in all}}", "\\boxed{999}", "I can't say.", "First, we"][n % 5]
    return {"message": {"content": text}, "finish_reason": "length" if n % 5 == 4 else "stop"}
