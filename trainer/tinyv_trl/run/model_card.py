"""What the model card says of a run. It is public, so it has no problem, no local path and no server's address."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

from tinyv.chat_templates import TemplateRefusal
from tinyv.data.problems import Problem
from tinyv.prompting import QUESTION, Prompting, plain_problem
from tinyv_eval.engines.run_models import validated_sets
from tinyv_trl.config.grpo import TinyVGRPOConfig

_SETTINGS = ("loss_type", "learning_rate", "beta", "num_generations", "max_completion_length", "temperature", "seed")
_MOST_NAMES = 10
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
# TRL's example asks a chat question, without the prompt that the model was trained with.
_TRLS_EXAMPLE = re.compile(r"## Quick start\n.*?(?=\n## )|\Z", re.DOTALL)


def with_sections(card: str, *sections: str) -> str:
    card = card.replace("[None](https://huggingface.co/None)", "a local model")
    return _TRLS_EXAMPLE.sub(lambda _: "\n".join(filter(None, sections)), card, count=1)


def prompt_section(prompting: Prompting, tokenizer: Any) -> str:
    try:
        text = prompting.text(prompting.prompt(plain_problem(prompting.instruction)), tokenizer)
    except TemplateRefusal:
        return "## Prompt\n\nThe training data had prompts of its own, and the chat template refuses a bare question.\n"
    stops = f" A completion ends at {' or '.join(map(_code, prompting.stop_strings))}." * bool(prompting.stop_strings)
    return (
        f"## Prompt\n\nThe problem goes in place of `{QUESTION}`. `tinyv eval` reads this prompt from "
        f"`tinyv_policy.json`.{stops}\n\n{indent(text, '    ')}\n"
    )


def run_section(
    args: TinyVGRPOConfig,
    recipe: str | None,
    data_names: Sequence[str],
    problems: Sequence[Problem],
    rewards: Mapping[str, float],
    step: int,
) -> str:
    sources = sorted(set(map(_public, {problem.source for problem in problems})))
    data = f"{_listed([_public(name) for name in data_names])}: " if data_names else ""
    judge = _code(_public(args.verifier_model)) if args.verifier_model else "A model on a server"
    rows = {
        "Recipe": _code(_public(recipe)) if recipe else "None",
        "Settings": ", ".join(f"{name} {getattr(args, name)}" for name in _SETTINGS),
        "Step": step,
        "Data": f"{data}{len(problems)} problems from {_listed(sources)}",
        "Rule": _code(_public(args.verifier_rule)),
        "Judge": f"{judge}, in the setup `{args.verifier_setup}`" if args.uses_judge else "None",
        "Rewards": " + ".join(f"{weight:g} × {_code(name)}" for name, weight in rewards.items()),
    }
    return "## TinyV run\n\n" + _table(["", ""], list(rows.items()))


def validation_section(args: TinyVGRPOConfig, log: Sequence[Mapping[str, Any]], step: int) -> str:
    """Of the last validation up to the model's step."""
    validations = [record for record in log if record["step"] <= step and validated_sets(record)]
    if not validations:
        return ""
    record = validations[-1]
    rows = [
        (
            _code(name),
            record[f"eval_{name}_problems"],
            *(f"{record[f'eval_{name}_{measure}']:.1%}" for measure in ("accuracy", "rule_accuracy")),
        )
        for name in validated_sets(record)
    ]
    temperature = args.validation_temperature
    method = f"avg@{args.validation_samples} at temperature {temperature:g}" if temperature else "greedy"
    table = _table(["Benchmark", "Problems", "Accuracy", "By the rule alone"], rows)
    return f"## Validation\n\nAt step {record['step']}, {method}.\n\n{table}"


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(_code, names[:_MOST_NAMES])) + " and others" * (len(names) > _MOST_NAMES)


def _public(name: str) -> str:
    """A hub id as it is, and of a path or a glob only the last part."""
    return name if _HUB_ID.fullmatch(name) and not os.path.exists(name) else Path(name).name


def _code(text: str) -> str:
    return "`" + repr(text)[1:-1].replace("`", "'") + "`"
