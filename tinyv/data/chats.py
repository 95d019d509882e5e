"""Chat messages in a row, and the question in a chat that was saved as one text."""

import json
import re
from collections.abc import Mapping

from tinyv.data.rows import Row

Messages = list[dict[str, str]]

CHAT_COLUMNS = ("messages", "conversations", "conversation")

_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}
_WRITTEN_MESSAGES = re.compile(r"""\[\s*\{\s*["'](role|content)["']""")
# Decoded without its special tokens, as verl and TRL log it, a chat keeps only the names of its roles.
_TURN_TOKEN = re.compile(r"<\|(?:im_start|im_end|begin_of_text|start_header_id|end_header_id|eot_id)\|>|<\w+_of_turn>")
_OPENING = re.compile(r"\s*(?:system|user)\n")
_USER_TURN = re.compile(r"user\n")
_REPLY_TURN = re.compile(r"(?:assistant|model)\s*(?:<think>\s*(?:</think>\s*)?)?\Z")
_DEEPSEEK_TURN = re.compile(r"<｜User｜>((?:(?!<｜User｜>).)*)<｜Assistant｜>\s*(?:<think>\s*)?\Z", re.DOTALL)


def is_chat(value: object) -> bool:
    return not isinstance(value, str) or bool(_WRITTEN_MESSAGES.match(value))


def messages_in(row: Row, column: str) -> Messages:
    value = row.get(column)
    messages = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str) and is_chat(value):
        try:
            messages = json.loads(value)
        except (ValueError, RecursionError):
            raise row.error(
                f"{column} holds chat messages as text that is not JSON. Save the file as Parquet or JSON Lines."
            ) from None
    if isinstance(messages, list | tuple):
        messages = [_from_sharegpt(message) for message in messages]
    if not (isinstance(messages, list) and all(map(_is_message, messages))):
        raise row.error(f"{column} is {value!r:.80}, and must be text or a list of messages with role and content.")
    return [{"role": message["role"], "content": message["content"]} for message in messages]


def last_content(messages: Messages, role: str) -> str:
    return next((message["content"] for message in reversed(messages) if message["role"] == role), "")


def before_the_reply(messages: Messages) -> Messages:
    """A set that is also for fine-tuning ends its chats with the solution, which the policy must not see."""
    asked = max((place for place, message in enumerate(messages) if message["role"] == "user"), default=-1)
    return messages[: asked + 1]


def user_turn(text: str) -> str:
    """The user's last turn, if `text` is a whole chat that waits for the reply. Other text stays as it is."""
    if turn := _DEEPSEEK_TURN.search(text):
        return turn[1].strip()
    plain = _TURN_TOKEN.sub("", text)
    reply = _OPENING.match(plain) and _REPLY_TURN.search(plain)
    turns = list(_USER_TURN.finditer(plain)) if reply else []
    # A question's own line may end in "user", so a name on a line of its own counts first.
    on_own_line = [turn for turn in turns if turn.start() == 0 or plain[turn.start() - 1] == "\n"]
    return plain[(on_own_line or turns)[-1].end() : reply.start()].strip() if reply and turns else text


def _from_sharegpt(message: object) -> object:
    if isinstance(message, Mapping) and isinstance(speaker := message.get("from"), str):
        return {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": message.get("value")}
    return message


def _is_message(message: object) -> bool:
    return isinstance(message, Mapping) and all(isinstance(message.get(key), str) for key in ("role", "content"))
