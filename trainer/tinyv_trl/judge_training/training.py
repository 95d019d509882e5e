"""Fine-tune a judge, with the loss on its verdict alone."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import EvalPrediction, Trainer
from trl import ModelConfig

from tinyv.chat_templates import render
from tinyv.judge.card import CARD_FILE, CHAT_TEMPLATE, JudgeCard
from tinyv.judge.label_scores import LabelScores
from tinyv.judge.prompt import CONTEXT_TOKENS, PromptEncoder
from tinyv.responses import END_THINK
from tinyv.runtime.declarations import SHARE_BELOW_ONE, option
from tinyv.types import TinyVError
from tinyv_trl.config.recipes import build, read_recipe
from tinyv_trl.judge_training.examples import TRAIN_FILE, VALIDATION_FILE, Example, held_out, read_examples
from tinyv_trl.judge_training.fine_tuning import (
    NO_LOSS,
    FineTuner,
    FineTuningConfig,
    load_tokenizer,
    make_trainer,
    save_merged_model,
    training_row,
)
from tinyv_trl.run.ranks import on_every_rank

logger = logging.getLogger(__name__)

REPLY_TOKENS = 8


@dataclass
class JudgeTrainingConfig(FineTuningConfig):
    dataset_name: str | None = option(None, "A folder from `tinyv judge data`, a file of pairs or chats, or a hub id.")
    validation_dataset: str | None = option(None, "A file to validate on, in place of a share of the problems.")
    validation_share: float = option(0.05, "The share of the problems that is kept for validation.", SHARE_BELOW_ONE)
    judge_template: str = option(CHAT_TEMPLATE, "The judge's wording, with the three placeholders.")


SETTING_CLASSES = (ModelConfig, JudgeTrainingConfig)


class JudgeTrainer(FineTuner):
    """Validates as the verifier judges: by P(True) against P(False) at the place of the verdict."""

    def __init__(self, *, encoder: PromptEncoder, **arguments: Any) -> None:
        super().__init__(compute_metrics=_validation_metrics, **arguments)
        self._true_ids, self._false_ids = encoder.true_ids, encoder.false_ids

    def compute_loss(self, model: Any, inputs: dict[str, Any], *arguments: Any, **keywords: Any) -> Any:
        if self.args.device.type != "cpu" or self.args.loss_type != "nll" or self.label_smoother:
            return super().compute_loss(model, inputs, *arguments, **keywords)
        # On a CPU, TRL runs the head on every token, which takes about a third of a small judge's step.
        targets = inputs["labels"][:, 1:]
        places = (targets != NO_LOSS).any(0).nonzero()[:, 0]
        labelled = {"logits_to_keep": places, "shift_labels": targets[:, places], "use_cache": False}
        return Trainer.compute_loss(self, model, {**inputs, **labelled}, *arguments, **keywords)

    @torch.no_grad()
    def prediction_step(self, model: Any, inputs: dict[str, Any], *_: Any, **__: Any) -> tuple[Any, Any, Any]:
        inputs = self._prepare_inputs(inputs)
        labels = inputs["labels"]
        spellings = labels.new_tensor(self._true_ids + self._false_ids)
        with self.compute_loss_context_manager():
            outputs = model(**inputs, fused_lm_head=True, score_ids=spellings.expand(*labels.shape, -1))
        # A validation row ends at its verdict, so it has exactly one label.
        scores = outputs.score_log_probs[outputs.label_mask].float()
        probabilities = scores.softmax(-1)[:, : len(self._true_ids)].sum(-1)
        loss = -outputs.log_probs.sum() / len(scores)
        return loss, probabilities, (labels[labels != NO_LOSS] == self._true_ids[0]).long()


def train_judge(config: str | None, flags: Sequence[str] = ()) -> JudgeTrainer:
    values = {"output_dir": "runs/judge"} | read_recipe(config, flags, SETTING_CLASSES)
    model, args = build(ModelConfig, values), build(JudgeTrainingConfig, values)
    folder = Path(args.output_dir)
    on_every_rank(lambda: _check_settings(args, folder))
    tokenizer = load_tokenizer(model, args)
    card = JudgeCard(args.judge_template, empty_think_block=_thinks(tokenizer), reply_tokens=REPLY_TOKENS)
    encoder = PromptEncoder(tokenizer, card, min(args.max_length or CONTEXT_TOKENS, CONTEXT_TOKENS) - 2)
    if not (encoder.true_ids and encoder.false_ids):
        raise TinyVError(f"{model.model_name_or_path} has no single tokens for True and False. Choose another model.")
    training, validation = on_every_rank(lambda: _split_examples(args))
    rows = _training_rows(training, encoder, [_end_of_turn(tokenizer)])
    checks = _training_rows(validation, encoder, [])
    if len({row["input_ids"][-2] for row in rows}) < 2:
        raise TinyVError(
            f"A judge must see both right and wrong answers. Of the {len(training)} training rows, "
            f"{sum(example.label for example in training)} are right, and {len(rows)} fit in max_length."
        )
    if not checks:
        args.eval_strategy = "no"
    logger.info("Training a judge on %d pairs, with %d more for validation.", len(rows), len(checks))

    eval_dataset = Dataset.from_list(checks) if checks else None
    trainer = make_trainer(model, args, tokenizer, rows, JudgeTrainer, encoder=encoder, eval_dataset=eval_dataset)
    trainer.train(resume_from_checkpoint=args.resume_from_checkpoint)
    metrics = trainer.evaluate() if checks else {}
    scores = {name: metrics.get(f"eval_{name}") for name in ("recall", "false_positive_rate", "auc")}
    history = {"base_model": model.model_name_or_path, "dataset": args.dataset_name, "pairs": len(rows)}
    record = vars(card) | {"training": history, "validation": {"pairs": len(checks)} | scores}
    save_merged_model(trainer, model, CARD_FILE, record)
    if args.should_save:
        figures = [f"{name.replace('_', ' ')} {value:.3f}" for name, value in scores.items() if value is not None]
        logger.info("Saved the judge in %s. Validation at threshold 0.5: %s.", folder, ", ".join(figures) or "none")
    return trainer


def _check_settings(args: JudgeTrainingConfig, folder: Path) -> None:
    if not args.dataset_name:
        raise TinyVError(
            "No data is named. Set dataset_name to a file of labelled pairs, or make some with `tinyv judge data`."
        )
    if args.packing or args.eval_packing:
        raise TinyVError("packing can't be used for a judge. To save the padding, set padding_free.")
    if (folder / CARD_FILE).exists() or ((folder / "config.json").exists() and not args.resume_from_checkpoint):
        raise TinyVError(f"{folder} already holds a model. Remove it, or choose another output_dir.")


def _split_examples(args: JudgeTrainingConfig) -> tuple[list[Example], list[Example]]:
    name, validation_name = str(args.dataset_name), args.validation_dataset
    if (Path(name) / TRAIN_FILE).is_file():
        if not validation_name and (Path(name) / VALIDATION_FILE).is_file():
            validation_name = str(Path(name) / VALIDATION_FILE)
        name = str(Path(name) / TRAIN_FILE)
    examples = read_examples(name, args.judge_template)
    if validation_name:
        return examples, read_examples(validation_name, args.judge_template)
    sides: tuple[list[Example], list[Example]] = ([], [])
    for example in examples:
        sides[held_out(example.triple, args.validation_share)].append(example)
    return sides


def _training_rows(examples: list[Example], encoder: PromptEncoder, ending: list[int]) -> list[dict[str, list[int]]]:
    rows = [
        training_row(prompt, [(encoder.true_ids if example.label else encoder.false_ids)[0], *ending])
        for example in examples
        if (prompt := encoder.encode(example.triple))
    ]
    if len(rows) < len(examples):
        logger.info("Left out %d pairs whose reference and answer exceed max_length.", len(examples) - len(rows))
    return rows


def _sample_turn(tokenizer: Any) -> str:
    chat = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "True"}]
    return render(tokenizer, chat, {}, awaits_reply=False) if tokenizer.chat_template else ""


def _thinks(tokenizer: Any) -> bool:
    """Whether the template puts a think block before each reply, as Qwen3's does."""
    return END_THINK in _sample_turn(tokenizer)


def _end_of_turn(tokenizer: Any) -> int:
    """The token after the verdict. Without it, a server that gives no log-probabilities would write on."""
    after = tokenizer.encode(_sample_turn(tokenizer).rpartition("True")[2], add_special_tokens=False)
    return next((token for token in after if token in tokenizer.added_tokens_decoder), tokenizer.eos_token_id)


def _validation_metrics(prediction: EvalPrediction) -> dict[str, float]:
    scores = LabelScores.of(map(bool, prediction.label_ids), prediction.predictions.tolist())
    metrics = {"recall": scores.recall, "false_positive_rate": scores.false_positive_rate, "auc": scores.auc}
    return {name: value for name, value in metrics.items() if value is not None}
