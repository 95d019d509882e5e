"""Compare the rules on labelled rows, with no judge.

    python benchmarks/rule_accuracy.py DATA/pairs/*.jsonl DATA/rollouts/*.jsonl

Rows have `question`, `reference`, `response` and `label`, and may have `prime`, the original Prime's verdict.
"""

import argparse
import json
from pathlib import Path

from math_verify import parse, verify
from trl.rewards import accuracy_reward

from tinyv import Verifier
from tinyv.extraction import extract_answer


def our_outcomes(rule, rows):
    with Verifier(rule=rule) as verifier:
        columns = ([row[name] for row in rows] for name in ("question", "reference", "response"))
        return [verdict.rule for verdict in verifier.verify(*columns)]


def trl_verdicts(rows):
    completions = [[{"content": row["response"]}] for row in rows]
    return [reward == 1 for reward in accuracy_reward(completions, [row["reference"] for row in rows])]


def math_verify_verdicts(rows):
    return [verify(parse(rf"\boxed{{{row['reference']}}}"), parse(row["response"])) for row in rows]


def count(verdicts, rows):
    labels = [row["label"] for row, verdict in zip(rows, verdicts, strict=True) if verdict]
    return f"{sum(labels)} / {len(labels) - sum(labels)}"


def measure(rows):
    """One column of the table."""
    outcomes = {rule: our_outcomes(rule, rows) for rule in ("math", "math_verify", "prime")}
    accepted = {rule: [outcome == "equal" for outcome in outcomes[rule]] for rule in outcomes}
    column = {"Rows": count([True] * len(rows), rows)}
    column |= {f"Accepted by `{rule}`": count(accepted[rule], rows) for rule in accepted}
    column["Accepted by Math-Verify on the whole response"] = count(math_verify_verdicts(rows), rows)
    column["Accepted by TRL's `accuracy_reward`"] = count(trl_verdicts(rows), rows)
    column["Found `different` by `math`"] = count([outcome == "different" for outcome in outcomes["math"]], rows)
    agreements = sum(verdict == row.get("prime") for verdict, row in zip(accepted["prime"], rows, strict=True))
    column["`prime` agrees with the original"] = f"{agreements / len(rows):.1%}" if "prime" in rows[0] else ""
    disputed = [
        (row, outcome)
        for row, outcome in zip(rows, outcomes["math"], strict=True)
        if outcome == ("different" if row["label"] else "equal")
    ]
    return column, disputed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--disputes", action="store_true", help="list the rows where `math` contradicts the label")
    args = parser.parse_args()
    columns = {}
    for path in args.files:
        columns[path.stem], disputed = measure([json.loads(line) for line in path.read_text("utf-8").splitlines()])
        for row, outcome in disputed if args.disputes else []:
            print(path.stem, row.get("id"), outcome, row["reference"], extract_answer(row["response"]), sep=" | ")
    print("| Correct / wrong |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in next(iter(columns.values())):
        print(f"| {name} |", " | ".join(column[name] for column in columns.values()), "|")


if __name__ == "__main__":
    main()
