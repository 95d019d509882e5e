"""How a run prompts its policy, from its settings and its training data."""

import hashlib
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from tinyv.data.problems import Problem
from tinyv.prompting import QUESTION, Prompt, Prompting, frame, frames, plain_problem

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingPrompts:
    """`prompting` also serves validation and evaluation, so it takes over what all of the data's prompts share."""

    prompting: Prompting
    problems: Sequence[Problem]
    prompts: list[Prompt]

    @cached_property
    def frames(self) -> list[str]:
        return frames(self.prompts, self.problems)

    def record(self, tokenizer: Any) -> dict[str, Any]:
        # From Python, a chat template often comes with the tokenizer and not as a setting.
        template = None if self.prompting.prompt_template else tokenizer.chat_template
        digest = hashlib.sha256(str(template).encode()).hexdigest()
        return asdict(self.prompting) | {"training_frames": self.frames, "chat_template_sha256": digest}

    def differences(self, sets: Mapping[str, Sequence[Problem]]) -> list[str]:
        """A sentence for each way in which a score would not be of the prompt that was trained on."""
        if not self.prompts:
            return []
        sentences = self.prompting.unlike_training(sets, self.frames)
        usual = plain_problem(self.prompting.instruction)
        if not sentences and frames([self.prompting.prompt(usual)], [usual]) != self.frames:
            sentences.append(
                "The training data has prompts of its own. Validation and `tinyv eval` give a problem that has none "
                f"as {self.prompting.prompt(usual)!r:.400}."
            )
        return [
            f"{each} Set question_column, system_prompt or prompt_template to make them alike." for each in sentences
        ]


def training_prompts(
    settings: Mapping[str, Any], problems: Sequence[Problem], texts: Sequence[str] | None = None
) -> TrainingPrompts:
    """`texts` is a data set's `prompt` column if that is plain text, which to TRL is a complete prompt."""
    prompting = Prompting.of(settings)
    if texts and not (prompting.prompt_template or prompting.system_prompt or prompting.chat_template):
        found = Counter(str(frame(text, problem.question)) for text, problem in zip(texts, problems, strict=True))
        [(commonest, rows)] = found.most_common(1)
        template = commonest if QUESTION in commonest and rows > len(texts) / 2 else QUESTION
        logger.warning(
            "The prompt column is plain text, so as in TRL it gets no chat template and no instruction. Validation "
            "and `tinyv eval` follow it with the prompt_template %.400r. For a chat, rename the column to question.",
            template,
        )
        return TrainingPrompts(replace(prompting, prompt_template=template, instruction=""), problems, list(texts))
    if prompting.system_prompt is None and not prompting.prompt_template:
        own = {problem.prompt[0]["content"] if problem.prompt[0]["role"] == "system" else "" for problem in problems}
        prompting = replace(prompting, system_prompt=(own.pop() or None) if len(own) == 1 else None)
    return TrainingPrompts(prompting, problems, [prompting.prompt(problem) for problem in problems])
