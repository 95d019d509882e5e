"""The question in a prompt, which may be plain text, chat messages, or a chat that a template has written out."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tinyv.data.instruction import without_instruction
from tinyv.responses import message_text, opening_in
from tinyv.types import TinyVError

Prompt = str | Sequence[Mapping[str, Any]]

# With a name of three letters at least, which |x| between two comparisons does not have.
_TOKEN = r"(?:<[|｜][\w▁:]{3,40}[|｜]?>|<\w{3,20}\|>|<[a-z]{3,5}_of_\w{1,20}>|<seed:[be]os>|\[\|\w{3,20}\|\]|</s>)"
# The role is a word after a token, or the token's own name. Llama 2 puts the system prompt inside the turn.
_USER_HEADER = re.compile(
    rf"(?:{_TOKEN}user(?:\n|{_TOKEN})|[<\[][|｜](?:message_)?user(?:_token)?[|｜][>\]](?:<\|content_text\|>)?)"
    r"|\[INST\](?:\s*<<SYS>>[^\[]*?<</SYS>>)?|(?:^|(?<=>\n)|(?<=〉))<user>",
    re.IGNORECASE,
)
_END_OF_TURN = re.compile(rf"{_TOKEN}|\[/INST\]|</user>")
# Decoded without its special tokens, as verl and TRL log it, a chat keeps only the names of its roles.
_FIRST_ROLE = re.compile(r"\s*(?:system|user)\n")
_REPLY_ROLE = re.compile(r"(?:assistant|model)\s*(?:<think>\s*(?:</think>\s*)?)?\Z")
# A base model's prompt, as DeepSeek-R1-Zero's.
_SPEAKER = re.compile(r"(?<!\S)(?:User|Human): ")
_REPLY_SPEAKER = re.compile(rf"(?:{_TOKEN})?\sAssistant:[^:]{{0,100}}\Z")


class Question(NamedTuple):
    """`opening` is the marker of the reasoning block in which the prompt ends, or empty."""

    text: str
    opening: str


def read_question(prompt: Prompt) -> Question:
    """What was asked, without the template and our instruction."""
    if isinstance(prompt, str):
        return _in_text(prompt)
    try:
        asked = [message_text(message) for message in prompt if message["role"] == "user"][-1]
        begun = message_text(prompt[-1]) if prompt[-1]["role"] == "assistant" else ""
        return Question(without_instruction(asked), opening_in(begun))
    except (TypeError, LookupError, AttributeError):
        raise TinyVError(
            f"the question must be text, or chat messages with a user's turn, not {prompt!r:.80}"
        ) from None


# The rows of a group have one prompt.
@lru_cache(maxsize=64)
def _in_text(prompt: str) -> Question:
    text, opening = user_turn(prompt), opening_in(prompt)
    if opening and text == prompt:
        text = text.rpartition(opening)[0]
    return Question(without_instruction(text), opening)


def user_turn(text: str) -> str:
    """The user's last turn, if `text` is a whole chat that waits for the reply. Other text stays as it is."""
    headers = list(_USER_HEADER.finditer(text))
    if headers and (end := _END_OF_TURN.search(text, headers[-1].end())):
        return text[headers[-1].end() : end.start()].strip()
    if _FIRST_ROLE.match(text) and (reply := _REPLY_ROLE.search(text)):
        turns = list(re.finditer("user\n", text))
        # A question's own line may end in "user", so a name on a line of its own counts first.
        turns = [turn for turn in turns if turn.start() == 0 or text[turn.start() - 1] == "\n"] or turns
    else:
        reply = _REPLY_SPEAKER.search(text) if "Assistant:" in text else None
        turns = list(_SPEAKER.finditer(text)) if reply else []
    return text[turns[-1].end() : reply.start()].strip() if reply and turns else text
