"""The time and size of the report on a run of 100,000 verdicts.

    python benchmarks/report_size.py DATA/rollouts/qwen-math-800.jsonl

The run repeats the file's questions, references and responses with other digits, so that no cache of formulas helps
more than it would on a real run. Its verdicts are made up. `--hostile` swaps the text for some that is slow to typeset.
"""

import argparse
import json
import random
import resource
import tempfile
import time
from pathlib import Path

from tinyv import Verdict
from tinyv.extraction import extract_answer
from tinyv.records import Record, VerdictLog, read_verdicts
from tinyv_eval.report import write_report

ROLLOUT, GROUP = 1024, 8
# The reward, who decided, the rule's outcome, the reason, and how often.
OUTCOMES = [
    (1.0, "rule", "equal", "same_text", 30),
    (1.0, "rule", "equal", "same_value", 10),
    (0.0, "rule", "different", "other_value", 30),
    (1.0, "judge", "undecided", "judge_accepted", 10),
    (0.0, "judge", "undecided", "judge_rejected", 15),
    (0.0, "no_answer", None, "no_answer", 5),
    (None, "error", "undecided", "judge_outage", 0.1),
]
HOSTILE = [r"\[" * 3000, r"\boxed{" * 900, "$" + r"\left(" * 900, "<&\"'" * 1500, r"\begin{cases}" * 450]


def write_run(run, rows, verdicts):
    draws = random.Random(0)
    for step in range(-(-verdicts // ROLLOUT)):
        digits = str.maketrans("0123456789", "".join(draws.sample("0123456789", 10)))
        rollout = []
        for place in range(min(ROLLOUT, verdicts - step * ROLLOUT)):
            texts = {name: text.translate(digits) for name, text in rows[(step * ROLLOUT + place) % len(rows)].items()}
            reward, decided_by, rule, reason, _ = draws.choices(OUTCOMES, [outcome[-1] for outcome in OUTCOMES])[0]
            probability = (reward + draws.random()) / 2 if decided_by == "judge" else None
            correct = None if reward is None else reward > 0
            verdict = Verdict(reward, correct, texts.pop("answer"), decided_by, rule, probability, reason=reason)
            rollout.append(Record(**texts, verdict=verdict, step=step, group=place // GROUP, threshold=0.5))
        VerdictLog(run).write(rollout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="JSON Lines of question, reference and response.")
    parser.add_argument("--verdicts", type=int, default=100_000)
    parser.add_argument("--hostile", action="store_true")
    args = parser.parse_args()
    rows = [
        {name: row[name] for name in ("question", "reference", "response")}
        | {"answer": extract_answer(row["response"]) or "0"}
        for row in map(json.loads, args.file.read_text().splitlines())
    ]
    if args.hostile:
        broken = "".join(f"${'x^1 ' * 40}{n}^^$" for n in range(36))
        rows = [rows[0] | {"question": text, "response": text} for text in [*HOSTILE, broken]]
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder)
        write_run(run, rows, args.verdicts)
        size = sum(path.stat().st_size for path in run.rglob("*.jsonl"))
        start = time.process_time()
        count = sum(1 for _ in read_verdicts(run))
        reading = time.process_time() - start
        wall, start = time.perf_counter(), time.process_time()
        report = write_report([run], run / "report.html")
        wall, cpu = time.perf_counter() - wall, time.process_time() - start
        print(f"{count:,} verdicts in {size / 1e6:,.0f} MB")
        print(f"report: {report.stat().st_size / 1e6:.1f} MB with {report.read_text().count('</template>'):,} samples")
        print(f"{wall:.0f} s, {cpu:.0f} CPU s: {cpu / reading:.1f} times what parsing the verdicts alone takes")
        print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:.0f} MiB")


if __name__ == "__main__":
    main()
