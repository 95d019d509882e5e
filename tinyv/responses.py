"""Where a model's reasoning and its response end, and the way from its tokens to the text that is graded."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile, groupby, islice
from typing import Any

THINK, END_THINK = "<think>", "</think>"
BOX_TOKENS = ("<|begin_of_box|>", "<|end_of_box|>")

# Each opening marker, with the marker that closes it.
REASONING_MARKERS = {
    THINK: END_THINK,  # Qwen, DeepSeek, GLM, SmolLM3, OLMo and most others
    "<thinking>": "</thinking>",
    "<reasoning>": "</reasoning>",
    "<thought>": "</thought>",  # EXAONE Deep
    "<seed:think>": "</seed:think>",  # Seed-OSS
    "<mm:think>": "</mm:think>",  # MiniMax
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi-VL
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",  # Kimi K3
    "<|channel>": "<channel|>",  # Gemma 4
    "<unused94>": "<unused95>",  # MedGemma
    "<|channel|>analysis": "<|channel|>final",  # gpt-oss
    "<|channel|>commentary": "<|channel|>final",
    "assistantanalysis": "assistantfinal",  # gpt-oss, decoded without its special tokens
    "assistantcommentary": "assistantfinal",
    "to=self<|message|>": "<|eom|>",  # Muse
    "<|content_thinking|>": "<|content_text|>",  # Inkling
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|inner_prefix|>": "<|inner_suffix|>",  # Apertus
    "<|plamo:begin_think:plamo|>": "<|plamo:end_think:plamo|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThoughts, Sky-T1
    "<start_working_out>": "<end_working_out>",  # Unsloth's GRPO notebooks
}

_MARKERS = [*REASONING_MARKERS, *REASONING_MARKERS.values()]
_MARKER = re.compile("|".join(map(re.escape, _MARKERS)))
# Most responses have none of these, which is much quicker to see.
_SIGNS_OF_MARKERS = (">", "THINK]", "▷", "assistant")
_KEPT_TOKENS = {*BOX_TOKENS, *re.findall(r"<.*?>|\[.*?\]|◁.*?▷", " ".join(_MARKERS))}
# The "assistant" before gpt-oss's first channel is in the prompt, and the channel's name runs into its text.
_BARE_CHANNEL = re.compile(r"\s*(?=(?:analysis|commentary)(?:[^\s:,.]|\n| [A-Z])|final[A-Z\d\\$*#])")
# A template may go on to write the reasoning's first words.
_OPENING_OF_PROMPT = re.compile(
    rf"({'|'.join(map(re.escape, REASONING_MARKERS))})(?:thought|<\|message\|>)?(?:\n[^\n<\[]{{1,80}})?\Z"
)
_PROMPT_TOKENS, _PROMPT_CHARS = 32, 200
_REASONING_FIELDS = ("reasoning", "reasoning_content", "thinking")
_ANGLED_TOKEN = re.compile(
    r"<(?:[|｜]/?[A-Za-z][\w▁:]{2,40}[|｜]|/s|eos|pad|end_of_turn|turn\||seed:eos|/assistant|/response)>"
)
_SQUARE_TOKEN = re.compile(r"\[(?:(?:\|endofturn\||EOS|PAD)\]|e~\[)")
# A turn that calls a tool is not the last, and gpt-oss ends each of its channels.
_END_TOKEN = re.compile(
    r"<(?<!</tool_call><)(?<!</tool_response><)(?:\|(?:endoftext|end_of_text|im_end|eot_id|return|END_OF_TURN_TOKEN)\|>"
    r"|\|end\|>(?!<\|start\|>|assistant)|｜end▁of▁sentence｜>|(?:/s|eos|end_of_turn|turn\||seed:eos)>)"
)
_PROBLEM_HEADING = re.compile(
    r"(?:Question|QUESTION|Problem|PROBLEM|Exercise|Human|User|Q(?!:[ $]*[\\(])|Задача|Вопрос|问题|题目)"
    r"(?: ?#?(?P<number>\d{1,4}))?(?:\*{0,2} ?[:：]|(?<!Q)(?:\]|[*.]{0,3} *(?=\r?\n))|(?<=\d)[*.)]{1,3} )"
)
_BEFORE_HEADING = re.compile(r"(?:\n[-#*\[ ]*|[.!$}>] ?)(?:(?:New|Next|Another) )?\Z")
_SIGNS_OF_HEADINGS = ("Q", "Problem", "PROBLEM", "Exercise", "Human", "User")
_MAX_HEADINGS = 8


def before_end_token(response: str) -> str:
    """A base model may write on past its end token."""
    end = _END_TOKEN.search(response)
    return response[: end.start()] if end else response


def before_new_problems(response: str) -> Iterator[str]:
    """The response up to each of its first headings such as "Question:", with which a base model may go on."""
    if response.isascii() and not any(sign in response for sign in _SIGNS_OF_HEADINGS):
        return
    headings = (
        (heading, lead)
        for heading in _PROBLEM_HEADING.finditer(response)
        if (lead := _BEFORE_HEADING.search(response, max(heading.start() - 20, 0), heading.start()))
    )
    for heading, lead in islice(headings, _MAX_HEADINGS):
        before = response[: lead.start() + 1]
        numbers_its_parts = heading[0].startswith("Question") and heading["number"] and "Question 1" in before
        if not (numbers_its_parts or lacks_opening(response[heading.start() :])):
            yield before


def after_reasoning(response: str) -> str | None:
    """What follows the last reasoning block, or None if that block is never closed.

    Only its own marker closes a block. A closing marker also counts alone, as the opening may be in the prompt.
    """
    if channel := _BARE_CHANNEL.match(response):
        response = f"assistant{response[channel.end() :]}"
    if not _first_marker(response):
        return response
    start, awaited = 0, None
    for marker in _MARKER.finditer(response):
        if awaited is None and marker[0] in REASONING_MARKERS:
            awaited = REASONING_MARKERS[marker[0]]
        elif awaited in (None, marker[0]):
            start, awaited = marker.end(), None
    return None if awaited else response[start:].removeprefix("<|message|>")


def has_markers(response: str) -> bool:
    return bool(_first_marker(response) or _END_TOKEN.search(response)) or BOX_TOKENS[0] in response


def lacks_opening(response: str) -> bool:
    """Whether the response closes a reasoning block that it did not open."""
    first = _first_marker(response)
    return first is not None and first[0] not in REASONING_MARKERS and not _BARE_CHANNEL.match(response)


def as_opened(response: str) -> str:
    """For a response that is known to begin inside a reasoning block, of whichever model."""
    return response if _first_marker(before_end_token(response)) else THINK + response


def opening_in(prompt: str) -> str:
    """The marker of the reasoning block in which a rendered prompt ends, or an empty string."""
    opening = _OPENING_OF_PROMPT.search(prompt.rstrip()[-_PROMPT_CHARS:])
    return opening[1] if opening else ""


def without_control_tokens(text: str) -> str:
    """End tokens, padding and the like become line breaks."""
    # One pattern for each first character, as a search for a single one is far quicker.
    return _SQUARE_TOKEN.sub("\n", _ANGLED_TOKEN.sub("\n", text))


def completion_text(tokenizer: Any, ids: Sequence[int]) -> str:
    """Decode without special tokens, but for those that mark reasoning, a box, or an end that the model wrote past."""
    distinct = list(set(ids))
    names = dict(zip(distinct, tokenizer.convert_ids_to_tokens(distinct), strict=True))
    ends = {token for token, name in names.items() if _END_TOKEN.match(name or "")}
    kept = ends | {token for token, name in names.items() if name in _KEPT_TOKENS}
    written = list(dropwhile(ends.__contains__, reversed(ids)))[::-1]
    runs = groupby(written, kept.__contains__)
    return "".join(tokenizer.decode(list(run), skip_special_tokens=not is_kept) for is_kept, run in runs)


def response_text(tokenizer: Any, prompt_ids: Sequence[int], completion_ids: Sequence[int]) -> str:
    """The completion, after the marker with which the prompt opened its reasoning, if it did."""
    prompt = tokenizer.decode(list(prompt_ids[-_PROMPT_TOKENS:]))
    opening = opening_in(prompt)
    # A reward for the format counts the line break as a part of the tag.
    breaks_line = bool(opening) and prompt.rpartition(opening)[2].startswith("\n")
    return opening + "\n" * breaks_line + completion_text(tokenizer, completion_ids)


def message_text(message: Mapping[str, Any]) -> str:
    """A chat message as one text. Reasoning that a server or a parser set apart is put back, as a closed block."""
    content = message.get("content") or ""
    fields = [message.get(name) for name in _REASONING_FIELDS]
    if isinstance(content, list):
        fields += [_text_of(part["thinking"]) for part in content if "thinking" in part]
    reasoning = next((field for field in fields if field and isinstance(field, str)), None)
    return f"{THINK}{reasoning}{END_THINK}{_text_of(content)}" if reasoning else _text_of(content)


def _first_marker(response: str) -> re.Match[str] | None:
    return _MARKER.search(response) if any(sign in response for sign in _SIGNS_OF_MARKERS) else None


def _text_of(content: str | list[Mapping[str, Any]]) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content if part["type"] == "text")
