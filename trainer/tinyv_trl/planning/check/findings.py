"""What a trial's measurements mean for the whole run: its time and disk, and whether it would be wasted."""

import math
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from statistics import fmean
from typing import Any

from tinyv_trl.config.batching import RunLength
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.data.training_data import TrainingData
from tinyv_trl.data.unreadable import unreadable_references
from tinyv_trl.planning.check.probes import CLEAR_CHANGE
from tinyv_trl.planning.check.trial import Measurements
from tinyv_trl.rollout.producer import most_rollouts_sampled
from tinyv_trl.run.disk import DiskPlan

MOST_CUT_OFF = 0.9
# A judge can grade against a reference in words. If nearly all are such, the column is likely the wrong one.
MOST_UNREADABLE, MOST_UNREADABLE_WITH_JUDGE = 0.5, 0.9
# A mean gap in a token's log-probability that no rounding explains.
OTHER_MODEL = 0.5
# The share of the random steps' effect that may be missing in vLLM, or be left after a reload.
MOST_LEFT = 0.25


class Findings:
    def __init__(self, args: TinyVGRPOConfig, length: RunLength, data: TrainingData, measured: Measurements) -> None:
        self.args, self.length, self.data, self.measured = args, length, data, measured
        self.no_answer = self.share(lambda row: row["decided_by"] == "no_answer")
        self.cut_off = self.share(lambda row: row["cut_off"])
        masked = args.mask_truncated_completions
        self.with_gradient = self.share(lambda row: row["advantage"] and not (masked and row["cut_off"]))
        self.unreadable = unreadable_references(data.problems, args)
        self.disk = DiskPlan(args, length, measured.sizes)

    def share(self, holds: Callable[[dict[str, Any]], Any]) -> float:
        return fmean(bool(holds(row)) for row in self.measured.rows)

    def seconds(self) -> tuple[float, float]:
        """From generating a larger batch in the same time, as a GPU with room to spare does, to in proportion."""
        args, length, measured = self.args, self.length, self.measured
        larger = length.batching.rows_per_rollout / measured.rows_per_rollout
        drawn = 1.0
        if args.dynamic_sampling:
            most = most_rollouts_sampled(args.dynamic_sampling_rounds)
            drawn = min(1 / self.with_gradient, most) if self.with_gradient else most
        validations = length.validations(args)
        problems = sum(map(len, self.data.validation.sets.values()))
        validated = problems * args.validation_samples / measured.rows_per_rollout
        least = length.rollouts + validations * min(validated, 1)
        in_proportion = length.rollouts * drawn * larger + validations * validated
        rest = length.rollouts * drawn * larger * measured.other_seconds
        rest += self.disk.saves * (measured.save_seconds or 0)
        return rest + least * measured.generation_seconds, rest + in_proportion * measured.generation_seconds

    def faults(self) -> Iterator[str]:
        """Each has its cause and its remedy."""
        yield from self._faults_of_rewards()
        yield from self._faults_of_weights()
        yield from self.disk.shortages

    def warnings(self) -> Iterator[str]:
        args, weights = self.args, self.measured.weights
        if not self.with_gradient and self.no_answer < 1:
            yield (
                f"None of the {len(self.measured.rows)} completions has a gradient, as each group's rewards are alike. "
                "If the run goes on so, it learns nothing. Choose problems with `tinyv select`."
            )
        if self.unreadable and self.unreadable.share > MOST_UNREADABLE and not self._references_are_useless:
            yield f"{self._unreadable_in_words} For those, only the judge can accept an answer in other words."
        if self.measured.save_seconds is None:
            yield "No checkpoint was saved, as the disk has no room for one."
        if args.save_only_model:
            yield "With save_only_model, the run can't be resumed from its checkpoints if it is killed."
        if not self._weights_moved_enough:
            yield (
                f"Large changes to the weights that train moved a log-probability by only {weights.moved:.2g}, "
                "too little to show that they are sent to vLLM or loaded from a checkpoint."
            )
        if self.length.done:
            yield (
                f"The run in {args.output_dir} would go on from step {self.length.done}, and the estimates are "
                "for the rest. The trial began with the first weights."
            )

    @property
    def _weights_moved_enough(self) -> bool:
        weights = self.measured.weights
        return min(weights.moved, CLEAR_CHANGE) > 2 * min(weights.vllm_before or 0, OTHER_MODEL / 2) + 0.01

    @cached_property
    def _references_are_useless(self) -> bool:
        args, unreadable = self.args, self.unreadable
        if not unreadable:
            return False
        judged = args.uses_judge and all(
            fnmatchcase(problem.source, args.verifier_sources) for problem in unreadable.problems
        )
        if unreadable.share <= (MOST_UNREADABLE_WITH_JUDGE if judged else MOST_UNREADABLE):
            return False
        met = {row["reference"] for row in self.measured.rows if row["correct"]}
        of_those = unreadable_references([each for each in self.data.problems if each.reference in met], args)
        return not (of_those and of_those.problems)

    @property
    def _unreadable_in_words(self) -> str:
        assert self.unreadable
        return (
            f"The {self.args.verifier_rule} rule can't read {self.unreadable.share:.0%} of the references, "
            f"such as {self.unreadable.problems[0].reference!r:.100}."
        )

    def _faults_of_rewards(self) -> Iterator[str]:
        args, rows = self.args, self.measured.rows
        if self.no_answer == 1:
            yield (
                f"The policy never gives an answer: none of {len(rows)} completions has a final one. See that the "
                r"prompt asks for it in \boxed{} (instruction, system_prompt) and suits the model (chat_template, or "
                "prompt_template for a base model), and that max_completion_length lets any reasoning end."
            )
        if self.cut_off >= MOST_CUT_OFF:
            runs_on = self.share(lambda row: row["cut_off"] and row["decided_by"] != "no_answer") > self.cut_off / 2
            yield (
                f"Nearly everything is cut off: {self.cut_off:.0%} of the completions reach max_completion_length "
                f"{args.max_completion_length}. "
                + (
                    "Most have an answer and do not stop. Set stop_strings or stop_at_end_of_turn, or raise the length."
                    if runs_on
                    else "Raise it, or choose a model that reasons more briefly."
                )
            )
        if self._references_are_useless:
            yield (
                f"{self._unreadable_in_words} No answer to one was accepted. Name the column with the final answers in "
                "reference_column. For answers in words, use a judge with verifier_setup tinyv_only, or a "
                "verifier_rule of your own."
            )
        sent = [row for row in rows if row["decided_by"] in ("judge", "error")]
        failed = sum(row["judge_probability"] is None for row in sent)
        if failed > args.verifier_max_failure_share * len(sent):
            yield (
                f"The judge failed on {failed} of the {len(sent)} completions that were sent to it, which then earn "
                "nothing or stop the run. The warnings above give the cause: mend the judge or its server, or raise "
                "verifier_timeout."
            )

    def _faults_of_weights(self) -> Iterator[str]:
        weights = self.measured.weights
        # With fp16, the first steps overflow until the loss's scale has settled.
        if not (self.args.fp16 or all(map(math.isfinite, self.measured.gradient_norms))):
            yield (
                "The gradient is not a finite number. Use bfloat16 or float32 as dtype, and see that each of "
                "reward_funcs gives finite rewards."
            )
        allowed = MOST_LEFT * min(weights.moved, CLEAR_CHANGE) if self._weights_moved_enough else math.inf
        before, after = weights.vllm_before, weights.vllm_after
        if before is not None and after is not None and (before > OTHER_MODEL or after > before + allowed):
            yield (
                f"The weights don't reach vLLM: its log-probabilities are {before:.2g} from the trainer's, and "
                f"{after:.2g} after a change of {weights.moved:.2g}. The run would sample from another model than it "
                "trains. Install the versions in requirements.txt, and see that a vLLM server has the same model. "
                "Else try vllm_model_impl transformers, no vllm_enable_sleep_mode, or use_vllm false."
            )
        if weights.reloaded is not None and weights.reloaded > allowed:
            yield (
                f"The checkpoint does not bring back the weights: after loading it, the log-probabilities are "
                f"{weights.reloaded:.2g} from those that were saved. Install the versions in requirements.txt, and "
                "use a shipped accelerate config."
            )
