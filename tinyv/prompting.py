"""What the policy is shown. Training, validation and evaluation all get their prompts here."""

import hashlib
import json
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from tinyv.chat_templates import TemplateRefusal, render
from tinyv.data.instruction import INSTRUCTION
from tinyv.data.problems import Problem
from tinyv.runtime.declarations import Options, option
from tinyv.types import TinyVError

logger = logging.getLogger(__name__)

# Chat messages, or plain text that is complete as it is.
Prompt = list[dict[str, str]] | str

QUESTION = "{question}"
CHAT_SETTINGS = ("system_prompt", "chat_template", "chat_template_kwargs")
_MOST_FRAMES = 16
# What double quotes, in YAML or Python, make of the start of \angle, \boxed, \ell, \frac and \vec.
_EATEN_LETTERS = {"\a": "a", "\b": "b", "\x1b": "e", "\f": "f", "\v": "v"}
_EATEN_COMMAND = re.compile(f"([{''.join(_EATEN_LETTERS)}])([a-z]+)")
_TYPED_LINE_BREAK = re.compile(r"\\n(?![a-z])")


@dataclass
class PromptOptions(Options):
    """The policy's prompt."""

    system_prompt: str | None = option(None, "The system message, in place of the data's own. Empty for none.")
    chat_template: str | None = option(None, "A Jinja file or text, in place of the tokenizer's.", metavar="JINJA")
    prompt_template: str | None = option(
        None, "For a base model: the whole prompt as plain text, with {question} in it.", metavar="TEXT"
    )
    stop_strings: list[str] | None = option(None, "A completion ends with the first of these.", metavar="TEXT")

    def check_prompt_options(self) -> None:
        """A file in `chat_template` gives way to its text, which is what a run or an evaluation records."""
        self.chat_template = chat_template_text(self.chat_template)
        self._check_backslashes()
        if "" in (self.stop_strings or []):
            raise TinyVError("stop_strings has an empty string, at which every completion would end at once.")
        if not self.prompt_template:
            return
        if QUESTION not in self.prompt_template:
            raise TinyVError(f"prompt_template must have {QUESTION} in it, and is {self.prompt_template!r:.200}.")
        for name in CHAT_SETTINGS:
            if getattr(self, name, None):
                raise TinyVError(f"prompt_template is the whole prompt, so {name} would do nothing. Set only one.")

    def _check_backslashes(self) -> None:
        for name in ("instruction", "system_prompt", "prompt_template", "chat_template", "stop_strings"):
            given = getattr(self, name, None) or ""
            text = given if isinstance(given, str) else " ".join(given)
            if eaten := _EATEN_COMMAND.search(text):
                message = (
                    f"{name} has the control character {eaten[1]!r} where \\{_EATEN_LETTERS[eaten[1]]}{eaten[2]} "
                    "was typed. In double quotes, write each backslash of LaTeX twice."
                )
                # A run of 0.1.0 may have such an instruction, and must still resume.
                if name != "instruction":
                    raise TinyVError(message)
                logger.warning("%s", message)
            if name != "chat_template" and _TYPED_LINE_BREAK.search(text):
                logger.warning(
                    "%s has a backslash and an n, not a line break. Write \"\\n\" in YAML, or $'\\n' in a shell.", name
                )


@dataclass(frozen=True)
class Prompting:
    """From a problem to the policy's prompt. The fields are those of `tinyv_policy.json`."""

    instruction: str = INSTRUCTION
    system_prompt: str | None = None
    chat_template: str | None = None
    chat_template_kwargs: dict[str, Any] = field(default_factory=dict)
    prompt_template: str | None = None
    stop_strings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, chosen: Mapping[str, Any], recorded: Mapping[str, Any] | None = None) -> Self:
        """Each setting is the user's choice, else what the model was trained with, else the default."""
        recorded = dict(recorded or {})
        if chosen.get("prompt_template"):
            recorded |= dict.fromkeys(CHAT_SETTINGS)
        elif chosen.get("system_prompt") or chosen.get("chat_template"):
            recorded["prompt_template"] = None
        names = [each.name for each in fields(cls)]
        return cls(**{name: each[name] for each in (recorded, chosen) for name in names if each.get(name) is not None})

    def same_form(self, other: Self) -> bool:
        """Both are plain text, or chats in one template."""
        return (bool(self.prompt_template), self.chat_template) == (bool(other.prompt_template), other.chat_template)

    def prompt(self, problem: Problem) -> Prompt:
        if self.prompt_template:
            # The template says how to answer, so it gets only an instruction that the user has set beside it.
            instruction = self.instruction.strip()
            is_added = instruction != INSTRUCTION and instruction not in self.prompt_template
            return self.prompt_template.replace(QUESTION, problem.question + f" {instruction}" * is_added)
        messages = self.instructed(problem).prompt
        if self.system_prompt is None:
            return messages
        turns = messages[1:] if messages[0]["role"] == "system" else messages
        return [{"role": "system", "content": self.system_prompt}, *turns] if self.system_prompt else turns

    def instructed(self, problem: Problem) -> Problem:
        """A problem that was loaded with the paper's instruction gets ours."""
        last, instruction = problem.prompt[-1], self.instruction.strip()
        if instruction.endswith(INSTRUCTION) or not last["content"].rstrip().endswith(INSTRUCTION):
            return problem
        content = f"{last['content'].rstrip().removesuffix(INSTRUCTION).rstrip()} {instruction}".rstrip()
        return replace(problem, prompt=[*problem.prompt[:-1], last | {"content": content}])

    def prepare(self, tokenizer: Any) -> Any:
        """Give the tokenizer our chat template, which is then also saved with it."""
        if self.chat_template:
            tokenizer.chat_template = self.chat_template
        if not (self.prompt_template or tokenizer.chat_template):
            raise TinyVError(
                f"{tokenizer.name_or_path} has no chat template. Set prompt_template to plain text with {QUESTION} "
                "in it, or give a chat_template."
            )
        return tokenizer

    def text(self, prompt: Prompt, tokenizer: Any) -> str:
        return prompt if isinstance(prompt, str) else render(tokenizer, prompt, self.chat_template_kwargs)

    def end_of_turn(self, tokenizer: Any, example: Prompt | None = None) -> int | None:
        """The special token with which the chat template closes a reply, found as TRL finds it."""
        prompt = example or self.prompt(plain_problem(self.instruction))
        if isinstance(prompt, str):
            return None
        reply = {"role": "assistant", "content": "The end of the reply"}
        # A template that refuses the bare chat may want the run's own system message or arguments.
        for chat, settings in [([{"role": "user", "content": "A question"}], {}), (prompt, self.chat_template_kwargs)]:
            try:
                text = render(tokenizer, [*chat, reply], settings, awaits_reply=False)
            except TemplateRefusal as error:
                refusal = error
                continue
            _, found, closing = text.rpartition(reply["content"])
            ids = tokenizer.encode(closing if found else "", add_special_tokens=False)
            visible = [token for token in ids if tokenizer.decode([token]).strip()]
            return visible[-1] if visible and visible[-1] in tokenizer.get_added_vocab().values() else None
        # If it refuses the prompt too, that is the fault to name.
        self.text(prompt, tokenizer)
        logger.warning(
            "The chat template's end of turn is unknown, so a completion ends only at the tokens that the model "
            "declares, or at stop_strings. %s",
            refusal,
        )
        return None

    def token_ids(self, prompts: Sequence[Prompt], tokenizer: Any) -> list[list[int]]:
        """As in TRL, the tokenizer adds its opening token to plain text, and a chat template writes its own."""
        texts = [self.text(prompt, tokenizer) for prompt in prompts]
        return tokenizer(texts, add_special_tokens=bool(self.prompt_template), verbose=False)["input_ids"]

    def lengths(self, prompts: Sequence[Prompt], tokenizer: Any) -> list[int]:
        """In tokens. The tokenizer is prepared on the way."""
        self.prepare(tokenizer)
        return [len(ids) for ids in self.token_ids(prompts, tokenizer)] if prompts else []

    def as_seen(self, prompt: Prompt, tokenizer: Any) -> str:
        return tokenizer.decode(self.token_ids([prompt], tokenizer)[0])

    def unlike_training(self, sets: Mapping[str, Sequence[Problem]], trained_on: Collection[str]) -> list[str]:
        """A sentence for each set that is prompted as no training problem was. `trained_on` is from `frames`."""
        sentences = []
        for name, problems in sets.items():
            prompts = ((self.prompt(problem), problem.question) for problem in problems)
            if other := next((each for each in prompts if _digest(*each) not in trained_on), None):
                sentences.append(
                    f"The prompts of {name} are not worded as the training data's are: one is {frame(*other)!r:.400}."
                )
        return sentences


def plain_problem(instruction: str) -> Problem:
    """A problem as it is loaded from a row of question and reference, with a placeholder for the question."""
    return Problem("", QUESTION, "", "", [{"role": "user", "content": f"{QUESTION} {instruction.strip()}".rstrip()}])


def chat_template_text(given: str | None) -> str | None:
    if not given or "{{" in given or "{%" in given:
        return given
    try:
        text = Path(given).expanduser().read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TinyVError(f"chat_template is {given!r:.200}, which is no Jinja and no file: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TinyVError(f"The chat template {given} is not UTF-8 text. Save it as UTF-8.") from None
    # Jinja would take it, and put the JSON into every prompt.
    if re.match(r'\s*\{\s*"', text):
        raise TinyVError(f"The chat template {given} is JSON. Name a file that holds only the template's own text.")
    if "{{" not in text:
        raise TinyVError(f"The chat template {given} is no Jinja: it has no {{{{ … }}}} that would write a message.")
    return text


def frame(prompt: Prompt, question: str) -> Prompt:
    """What a prompt says beside its question."""
    if isinstance(prompt, str):
        return prompt.replace(question, QUESTION, 1)
    asked = max(place for place, message in enumerate(prompt) if message["role"] == "user")
    return [
        message | {"content": message["content"].replace(question, QUESTION, place == asked)}
        for place, message in enumerate(prompt)
    ]


def frames(prompts: Iterable[Prompt], problems: Iterable[Problem]) -> list[str]:
    """The commonest frames, as digests, since a frame may hold worked examples from the user's data."""
    found = Counter(_digest(prompt, problem.question) for prompt, problem in zip(prompts, problems, strict=True))
    return [digest for digest, _ in found.most_common(_MOST_FRAMES)]


def _digest(prompt: Prompt, question: str) -> str:
    framed = frame(prompt, question)
    # The paper's files have stray white space around some questions.
    words = framed if isinstance(framed, str) else [(each["role"], each["content"].split()) for each in framed]
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:12]
