"""Measure a rule's false negatives and a judge's wrong rescues.

Every answer that the rule rejected goes to each auditor, and counts as correct only if all of them say so. DIR gets
the figures (audit.json) and the model-labelled pairs (pairs.jsonl). Run the same command again to resume.
Your edits to the labels in pairs.jsonl are kept, and so are --corrections, which need no auditor.
API keys are read from the environment: OPENAI_API_KEY, or the variable named after a teacher's URL.

examples:
  tinyv audit runs/my-run --out audit --corrections sheet.csv
  tinyv audit completions.jsonl --out audit --judge zhangchenxu/TinyV-1.5B --verifier_rule prime
  tinyv audit runs/my-run --out audit --teacher Qwen/Qwen2.5-72B-Instruct http://localhost:8000/v1 --max_groups 500
"""

import argparse
from pathlib import Path
from typing import Any

from tinyv.records.folders import AUDIT_FILE, PAIRS_FILE
from tinyv.runtime.declarations import add_flags, defaults
from tinyv_eval.audit.auditing import OPTION_KINDS, audit
from tinyv_eval.audit.summary import summary_lines
from tinyv_eval.stats.onset import onset_blocks
from tinyv_eval.stats.tables import plain_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="PATH", help="A file of completions, a run, an evaluation or an earlier audit.")
    add("--out", type=Path, required=True, metavar="DIR", help="The audit's folder.")
    add_flags(parser, *OPTION_KINDS)
    # Unless a rule is named, the outcomes saved in a run or an evaluation are what is audited.
    parser.set_defaults(verifier_rule=None)


def run(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in defaults(*OPTION_KINDS)}

    def show(summary: dict[str, Any]) -> None:
        print(*summary_lines(summary), f"\nWrote {args.out / AUDIT_FILE} and {args.out / PAIRS_FILE}", sep="\n")
        steps = [each | {"no_label": each["rescued"] - each["labelled"]} for each in summary["rescues_by_step"]]
        if any(each["wrong"] for each in steps):
            changes = {"verifier_threshold": "THRESHOLD"}
            onset = onset_blocks(args.file, steps, wrong="wrong", unknown="no_label", changes=changes)
            print(plain_text(["`tinyv judge calibrate` chooses a THRESHOLD on these labels.", *onset]))

    audit(args.file, args.out, on_summary=show, **options)
