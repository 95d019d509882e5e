"""Switch off each branch of the `math` rule's readers and comparers in turn, and count the verdicts that change.

    python benchmarks/rule_ablation.py DATA/pairs/*.jsonl DATA/rollouts/*math*.jsonl

A branch is an `if` without an `else`. It is tried on the rows where it was taken: those of the files, and the rule's
own test cases. One that only ever spares the judge a test case can go. One that keeps a case from being paid, or from
being refused, can't.
"""

import argparse
import ast
import builtins
import json
import signal
import sys
from collections import Counter, defaultdict
from importlib.machinery import SourceFileLoader
from pathlib import Path

CASES = Path(__file__).parents[1] / "tests/verifier/rules/math_cases.txt"
HEURISTICS = tuple(
    f"tinyv.rules.math.{name}" for name in ("rule", "compare.", "read.answers", "read.names", "read.readings")
)
branches, taken, off = {}, set(), set()


def is_on(branch):
    taken.add(branch)
    return branch not in off


def compile_with_switches(loader, name):
    path = Path(loader.path)
    if not name.startswith(HEURISTICS):
        return compile_as_it_is(loader, name)
    tree = ast.parse(path.read_text("utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and not node.orelse:
            branch = f"{path.name}:{node.lineno}"
            branches[branch] = ast.unparse(node.test)
            node.test = ast.BoolOp(ast.And(), [node.test, ast.parse(f"is_on({branch!r})").body[0].value])
    return compile(ast.unparse(tree), path, "exec")


def outcome(row):
    from tinyv.rules.math.rule import compare

    for name in ("read.task.read_task", "read.answers.read_value", "compare.shapes.shape", "evaluation.constant"):
        module, _, function = f"tinyv.rules.math.{name}".rpartition(".")
        getattr(sys.modules[module], function).cache_clear()
    try:
        signal.setitimer(signal.ITIMER_PROF, 1)
        return compare(*row).outcome
    except (Exception, KeyboardInterrupt):
        return "error"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def read_rows(paths):
    from tinyv.extraction import exceeds_limits, extract_answer

    lines = [line for line in CASES.read_text("utf-8").splitlines() if line and line[0] != "#"]
    rows = {(*line.split(" ;; ")[1:], "")[:3]: "cases" for line in lines}
    for row in (json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()):
        if (answer := extract_answer(row["response"])) and not exceeds_limits(answer):
            rows[str(row["reference"]), answer, row["question"]] = "files"
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--enough", type=int, default=3, help="changes after which a branch is tried no further")
    parser.add_argument("--most", type=int, default=150, help="rows on which a branch is tried")
    args = parser.parse_args()
    rows, users, usual = read_rows(args.files), defaultdict(list), {}
    for row in rows:
        taken.clear()
        usual[row] = outcome(row)
        for branch in taken:
            users[branch].append(row)
    for branch, condition in branches.items():
        off.add(branch)
        changes = Counter()
        for row in users[branch][: args.most]:
            if (found := outcome(row)) != usual[row]:
                changes[f"{rows[row]}: {usual[row]} to {found}"] += 1
            if changes.total() >= args.enough:
                break
        off.clear()
        if changes.total() < args.enough:
            print(f"{branch} | taken {len(users[branch])} | {dict(changes)} | {condition[:70]}", flush=True)
    print(f"Of {len(branches)} branches, the others change at least {args.enough} of {len(rows)} verdicts.")


if __name__ == "__main__":
    builtins.is_on = is_on
    signal.signal(signal.SIGPROF, signal.default_int_handler)  # A loop may not end without its branch.
    compile_as_it_is, SourceFileLoader.get_code = SourceFileLoader.get_code, compile_with_switches
    main()
