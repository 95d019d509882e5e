"""The `tinyv` command. It imports only the subcommand that runs, so that help and rule-only work start at once.

A subcommand is a module with `add_arguments(parser)` and `run(args)`, whose docstring is its help. One that sets
`TAKES_RECIPE_FLAGS` gets the flags that its parser does not know as `args.recipe_flags`.
"""

import argparse
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from tinyv.runtime.processes import LIBRARY_DEFAULTS
from tinyv.types import TinyVError

COMMANDS = {
    "quickstart": ("tinyv_trl.commands.quickstart", "Run the whole method in miniature, on a CPU"),
    "check": ("tinyv_trl.commands.check", "Try a recipe for a few minutes, and say if its run would be wasted"),
    "train": ("tinyv_trl.commands.train", "Train a policy with GRPO from a recipe"),
    "download": ("tinyv_trl.commands.download", "Fetch all that a recipe needs, for nodes without internet"),
    "verify": ("tinyv.commands.verify", "Grade a file of questions, references and responses"),
    "serve": ("tinyv.commands.serve", "Serve the verifier over HTTP, for OpenRLHF, slime or any other trainer"),
    "eval": ("tinyv_eval.commands.evaluate", "Evaluate a model on benchmarks"),
    "regrade": ("tinyv_eval.commands.regrade", "Grade an evaluation's generations with another rule or judge"),
    "compare": ("tinyv_eval.commands.compare", "Compare two evaluations, problem by problem"),
    "table": ("tinyv_eval.commands.table", "Make a paper's table of several arms, each with several seeds"),
    "select": ("tinyv_eval.commands.select", "Write the problems that a model sometimes solves, for training"),
    "report": ("tinyv_eval.commands.report", "Write an HTML report of runs, evaluations and audits"),
    "audit": ("tinyv_eval.commands.audit", "Measure and classify a rule's false negatives"),
    "review": ("tinyv_eval.commands.review", "Write a sheet of the verdicts that are most worth labelling"),
    "judge data": ("tinyv_trl.commands.judge_data", "Build training pairs for a judge"),
    "judge train": ("tinyv_trl.commands.judge_train", "Fine-tune a judge on labelled pairs"),
    "judge calibrate": ("tinyv_trl.commands.judge_calibrate", "Set a judge's threshold for a false-positive rate"),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = [_with_underscores(word) for word in (sys.argv[1:] if argv is None else argv)]
    name = next((name for name in COMMANDS if words[: len(name.split())] == name.split()), None)
    if name is None:
        return _without_command(words)
    _show_our_logs()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Model text may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    for variable, value in LIBRARY_DEFAULTS.items():
        os.environ.setdefault(variable, value)
    try:
        _run(name, words[len(name.split()) :])
    except KeyboardInterrupt:
        print("tinyv: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except (TinyVError, OSError) as error:
        if os.environ.get("TINYV_TRACEBACK"):
            raise
        print(f"tinyv: {error}", file=sys.stderr)
        return 1
    return 0


def _run(name: str, words: list[str]) -> None:
    module_name, _ = COMMANDS[name]
    if find_spec(module_name.partition(".")[0]) is None:
        raise TinyVError(
            f"Only the verifier is installed here. For `tinyv {name}`, run `pip install .` in another environment."
        )
    module = importlib.import_module(module_name)
    parser = argparse.ArgumentParser(
        prog=f"tinyv {name}",
        description=module.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    module.add_arguments(parser)
    if getattr(module, "TAKES_RECIPE_FLAGS", False):
        args, recipe_flags = parser.parse_known_args(words)
        args.recipe_flags = recipe_flags
    else:
        args = parser.parse_args(words)
    # A shell leaves the ~ in --out=~/runs.
    vars(args).update({name: value.expanduser() for name, value in vars(args).items() if isinstance(value, Path)})
    module.run(args)


def _with_underscores(word: str) -> str:
    if not word.startswith("--"):
        return word
    flag, equals, value = word[2:].partition("=")
    return f"--{flag.replace('-', '_')}{equals}{value}"


def _without_command(words: list[str]) -> int:
    if words == ["--version"]:
        print(f"tinyv {version('tinyv')}")
        return 0
    listing = "\n".join(f"  {name:<17}{summary}" for name, (_, summary) in COMMANDS.items())
    usage = (
        f"usage: tinyv COMMAND [options]\n\ncommands:\n{listing}\n\n"
        "example:\n  tinyv verify completions.jsonl --out verdicts.jsonl\n\n"
        "`tinyv COMMAND --help` says more. Flags take - or _."
    )
    if words in ([], ["--help"], ["-h"], ["judge", "--help"], ["judge", "-h"]):
        print(usage)
        return 0
    print(f"tinyv: {' '.join(words[: 2 if words[0] == 'judge' else 1])!r} is not a command\n\n{usage}", file=sys.stderr)
    return 2


def _show_our_logs() -> None:
    """Our own progress lines, from the first rank only, without turning on every library's."""
    logging.basicConfig(format="%(message)s")
    first_rank = os.environ.get("RANK", "0") == "0"
    for package in ("tinyv", "tinyv_eval", "tinyv_trl"):
        logging.getLogger(package).setLevel(logging.INFO if first_rank else logging.WARNING)
