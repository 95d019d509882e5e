"""Rows to audit, a scripted teacher, and a way to run the command and read what it wrote."""

import json

from support.fake_server import same_digits
from tinyv.cli import main
from tinyv.data.pairs import read_pairs

KEY = "sk-a-key-made-up-for-this-test"
NO_SELF_TEST = ("--verifier_self_test", "false")


def graded_row(question, answer, rule="undecided", **fields):
    """A row as a run records it, so that no test waits for the rule's workers or depends on what they accept."""
    response = f"So \\boxed{{{answer}}}." if answer else "It comes to 12 in all"
    verdict = {"answer": answer, "rule": rule if answer else None, "decided_by": "rule" if answer else "no_answer"}
    verdict |= {"reward": float(rule == "equal"), "correct": rule == "equal"}
    return {"question": question, "reference": "12", "response": response, **verdict, **fields}


ROWS = [
    *(graded_row("lost", answer, data_source="a") for answer in ("12 eggs", "12 eggs", "7", "8")),
    *(graded_row("all right", answer, data_source="a") for answer in ("12 hens", "x=12")),
    *(graded_row("all wrong", answer, data_source="b") for answer in ("7", None)),
    *(graded_row("mixed", *outcome, data_source="b") for outcome in [("12", "equal"), ("120", "equal"), ("9",)]),
]
MANY = [graded_row(f"problem {number}", f"{number} eggs") for number in range(60)]


def teacher(message, request):
    return f"I compare them.\n**Kind:** Numeric form\n**Verdict:** {same_digits(message, request) > 0.5}"


class Audit:
    def __init__(self, folder):
        self.input, self.out = folder / "rollouts.jsonl", folder / "audit"

    def arguments(self, rows, *flags):
        if isinstance(rows, list):
            self.input.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return ["audit", str(self.input if isinstance(rows, list) else rows), "--out", str(self.out), *flags]

    def __call__(self, rows, *flags):
        return main(self.arguments(rows, *flags))

    def __getitem__(self, key):
        return json.loads((self.out / "audit.json").read_text())[key]

    def counts(self, key):
        return self[key]["count"], self[key]["of"]

    @property
    def pairs(self):
        return list(read_pairs(self.out / "pairs.jsonl"))
