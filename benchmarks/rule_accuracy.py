"""Compare rules on labelled rows, with no judge.

    python benchmarks/rule_accuracy.py DATA/pairs/*.jsonl DATA/rollouts/*math*.jsonl

Rows have `question`, `reference`, `response` and `label`, and may have `prime`, the original Prime's verdict. Each cell
counts the rows labelled right / those labelled wrong.
"""

import argparse
import json
from pathlib import Path

from tinyv import Verifier


def count(chosen, rows):
    labels = [row["label"] for row, is_chosen in zip(rows, chosen, strict=True) if is_chosen]
    return f"{sum(labels)} / {len(labels) - sum(labels)}"


def measure(rule, rows, show_disputes):
    with Verifier(rule=rule) as verifier:
        verdicts = verifier.verify(*([row[name] for row in rows] for name in ("question", "reference", "response")))
    for row, verdict in zip(rows, verdicts, strict=True) if show_disputes else []:
        if verdict.rule == ("different" if row["label"] else "equal"):
            print(verdict.rule, verdict.reason, row["reference"], verdict.answer, sep=" ;; ")
    cells = [count([verdict.rule == outcome for verdict in verdicts], rows) for outcome in ("equal", "different")]
    if rule == "prime" and "prime" in rows[0]:
        agreements = sum(verdict.correct == row["prime"] for row, verdict in zip(rows, verdicts, strict=True))
        cells[0] += f" ({agreements / len(rows):.1%} as the original)"
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--rules", nargs="+", default=["math", "math_verify", "prime"])
    parser.add_argument("--disputes", action="store_true", help="list the rows where a rule contradicts the label")
    args = parser.parse_args()
    print("| File | Rows | Rule | Accepted | Found different |\n|---|---|---|---|---|")
    for path in args.files:
        rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        for rule in args.rules:
            cells = path.stem, count(rows, rows), f"`{rule}`", *measure(rule, rows, args.disputes)
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
