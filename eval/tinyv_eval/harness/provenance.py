"""What a score came from, and whether saved work may be carried on with other settings."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tinyv import Verifier
from tinyv.data.copies import problem_count
from tinyv.data.problems import Problem
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import declared, defaults
from tinyv.runtime.engines import library_versions
from tinyv.runtime.model_files import weights_fingerprint
from tinyv.types import TinyVError
from tinyv_eval.engines.jobs import Model
from tinyv_eval.harness.benchmarks import data_hash
from tinyv_eval.settings import EvalOptions

logger = logging.getLogger(__name__)

JUDGE = "judge_fingerprint"
DECODING = ("limit", "samples", "temperature", "top_p", "top_k", "min_p", "max_tokens")


def describe(
    model: Model, benchmarks: Mapping[str, Sequence[Problem]], options: EvalOptions, grading: VerifierOptions
) -> dict[str, Any]:
    decoding = {name: getattr(options, name) for name in DECODING}
    return {
        "model": model.identity,
        "generation": decoding | {"seed": options.seed if options.temperature else None} | model.generation,
        "grading": grading_settings(grading),
        "data": {name: _data_facts(rows) for name, rows in benchmarks.items()},
        "first_prompt": model.prompt_text(next(iter(benchmarks.values()))[0]),
        "versions": library_versions(),
    }


def _data_facts(rows: Sequence[Problem]) -> dict[str, Any]:
    facts = {"problems": problem_count(rows), "sha256": data_hash(rows)}
    return facts if facts["problems"] == len(rows) else facts | {"rows": len(rows)}


def grading_settings(options: VerifierOptions) -> dict[str, Any]:
    """The verifier's options that can change a verdict."""
    settings = {
        each.name: getattr(options, each.name)
        for each in declared(VerifierOptions)
        if not each.metadata["operational"] and (options.uses_judge or not each.metadata["for_judge"])
    }
    settings["verifier_setup"] = options.effective_setup
    if options.uses_judge:
        judge = settings["verifier_model"] = options.judge_name
        # A judge that has a name may move to another server. One without is known by its server alone.
        settings["verifier_url"] = None if judge else options.verifier_url
        settings["judge_weights"] = weights_fingerprint(Path(judge)) if judge and Path(judge).is_dir() else None
    return settings


def judge_facts(verifier: Verifier) -> dict[str, str]:
    return {JUDGE: verifier.judge_fingerprint} if verifier.judge_fingerprint else {}


def differences(saved: Mapping[str, Any], wanted: Mapping[str, Any], part: str) -> list[str]:
    """Between one part of two evaluations' settings, in words."""
    old, new = saved[part], wanted[part]
    if part == "model":
        if old["weights"] == new["weights"] and (old["weights"] or old["name"] == new["name"]):
            return []
        same_name = old["name"] == new["name"]
        return [
            f"the weights of {old['name']} are others" if same_name else _changed("model", old["name"], new["name"])
        ]
    if part == "data":
        if old.keys() != new.keys():
            return [_changed("benchmarks", " ".join(old), " ".join(new))]
        return [f"the prompts or references of {name} are others" for name in old if old[name] != new[name]]
    # An option that one side lacks was added later, and had its default. Of any other fact, nothing is known.
    old, new = (defaults(EvalOptions, VerifierOptions) | side for side in (old, new))
    return [_changed(name, old[name], new[name]) for name in old if new.get(name, old[name]) != old[name]]


def check_same(
    folder: Path, saved: Mapping[str, Any], wanted: Mapping[str, Any], parts: Sequence[str] = ("model", "generation")
) -> None:
    found = {part: differences(saved, wanted, part) for part in (*parts, "data", "grading")}
    if not any(found.values()):
        return
    advice = "Choose another folder, or give the same settings."
    if not any(lines for part, lines in found.items() if part != "grading"):
        advice = "To grade its generations in another way, use `tinyv regrade`."
    listing = "".join(f"\n  {line}" for lines in found.values() for line in lines)
    raise TinyVError(f"{folder} was made with other settings:{listing}\n{advice}")


def _changed(name: str, old: object, new: object) -> str:
    return "the judge's prompt or weights are others" if name == JUDGE else f"{name} was {old!r}, and is now {new!r}"
