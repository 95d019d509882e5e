"""The quick start's stages. Each fills the folder of its name, and uses the same code as a full-size run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trl import ModelConfig

from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import append_records
from tinyv_eval import evaluate
from tinyv_trl.config.recipes import build, read_recipe
from tinyv_trl.judge_training.fine_tuning import (
    FineTuningConfig,
    load_tokenizer,
    make_trainer,
    save_merged_model,
    training_row,
)
from tinyv_trl.judge_training.training import train_judge
from tinyv_trl.quickstart.examples import judge_pairs, warm_start_replies
from tinyv_trl.quickstart.problems import WordProblem, word_problems
from tinyv_trl.run.launch import train

REPLY_TOKENS = 16


@dataclass(frozen=True)
class Plan:
    """The sizes and recipes. Tests take smaller ones."""

    training_problems: int = 120
    unseen_problems: int = 60
    judge_pairs: int = 850
    warm_start_replies: int = 384
    judge_recipe: str = "quickstart/judge"
    warm_start_recipe: str = "quickstart/warm-start"
    grpo_recipe: str = "quickstart/grpo"
    self_test: bool = True


def write_problems(root: Path, plan: Plan) -> None:
    folder = root / "problems"
    append_records(folder / "train.jsonl", map(_row, word_problems(plan.training_problems, seed=0)))
    append_records(folder / "unseen.jsonl", map(_row, word_problems(plan.unseen_problems, seed=3, unseen=True)))
    append_records(folder / "judge-pairs.jsonl", judge_pairs(plan.judge_pairs, seed=2))


def make_judge(root: Path, plan: Plan) -> None:
    train_judge(
        plan.judge_recipe, as_flags(dataset_name=root / "problems/judge-pairs.jsonl", output_dir=root / "judge")
    )


def warm_start(root: Path, plan: Plan) -> None:
    replies = warm_start_replies(plan.warm_start_replies, seed=1)
    teach_replies(plan.warm_start_recipe, as_flags(output_dir=root / "policy"), replies)


def teach_replies(recipe: str | None, flags: list[str], replies: list[tuple[str, str]]) -> None:
    """Fine-tune a policy on prompts with their replies."""
    values = read_recipe(recipe, flags, (ModelConfig, FineTuningConfig))
    model, args = build(ModelConfig, values), build(FineTuningConfig, values)
    tokenizer = load_tokenizer(model, args)
    rows = [
        training_row(
            tokenizer.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)[
                "input_ids"
            ],
            tokenizer.encode(reply + tokenizer.eos_token, add_special_tokens=False),
        )
        for prompt, reply in replies
    ]
    trainer = make_trainer(model, args, tokenizer, rows)
    trainer.train()
    facts = {"step": 0, "instruction": "", "chat_template_kwargs": {}, "stop_token_ids": [tokenizer.eos_token_id]}
    save_merged_model(trainer, model, POLICY_FILE, facts)


def run_grpo(root: Path, plan: Plan) -> None:
    models = as_flags(model_name_or_path=root / "policy", verifier_model=root / "judge", output_dir=root / "grpo")
    train(plan.grpo_recipe, models + as_flags(dataset_name=root / "problems/train.jsonl"))


def evaluate_on_unseen(model: str, out: str, root: Path, plan: Plan) -> None:
    evaluate(
        str(root / model),
        [str(root / "problems/unseen.jsonl")],
        root / out,
        max_tokens=REPLY_TOKENS,
        verifier_model=str(root / "judge"),
        verifier_self_test=plan.self_test,
    )


def _row(problem: WordProblem) -> dict[str, Any]:
    return {"question": problem.question, "reference": problem.reference, "true_value": problem.value}


def as_flags(**settings: object) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]
