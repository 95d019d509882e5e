"""A scorer for Inspect, which its entry point registers as `tinyv/verifier`."""

import asyncio
from dataclasses import asdict
from typing import Any

from inspect_ai.model import ContentReasoning, ModelOutput
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState

from tinyv.integrations.rewarder import Request, question_among, shared_rewarder
from tinyv.responses import END_THINK, THINK, as_opened
from tinyv.types import REASONS


@scorer(metrics=[accuracy(), stderr()])
def verifier(**options: Any) -> Scorer:
    """Grade the final answer against any of the targets. An outage of the judge is the sample's error, not a score.

    Args:
        options: `Verifier`'s.
    """
    rewarder = shared_rewarder(options)

    async def score(state: TaskState, target: Target) -> Score:
        question = question_among({"question": state.input_text, "choices": [each.value for each in state.choices]})
        requests = [Request(question, reference, _response(state.output)) for reference in target]
        best = max(await asyncio.gather(*map(rewarder.agrade, requests)), key=lambda verdict: bool(verdict.correct))
        return Score(
            value=CORRECT if best.correct else INCORRECT,
            answer=best.answer,
            explanation=REASONS.get(best.reason, f"The rule found the answer {best.rule}: {best.reason}"),
            metadata=asdict(best),
        )

    return score


def _response(output: ModelOutput) -> str:
    """A reply that is cut off, and shows no end of its reasoning, may still be in a block that the template opened."""
    if output.choices and any(isinstance(part, ContentReasoning) for part in output.message.content):
        return f"{THINK}{END_THINK}{output.completion}"
    is_cut_off = output.choices and output.stop_reason in ("max_tokens", "model_length")
    return as_opened(output.completion) if is_cut_off else output.completion
