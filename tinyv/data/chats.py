"""Chat messages in a row."""

import json
import re
from collections.abc import Mapping

from tinyv.data.rows import Row

Messages = list[dict[str, str]]

CHAT_COLUMNS = ("messages", "conversations", "conversation")

_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}
_WRITTEN_MESSAGES = re.compile(r"""\[\s*\{\s*["'](role|content)["']""")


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


def _from_sharegpt(message: object) -> object:
    if isinstance(message, Mapping) and isinstance(speaker := message.get("from"), str):
        return {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": message.get("value")}
    return message


def _is_message(message: object) -> bool:
    return isinstance(message, Mapping) and all(isinstance(message.get(key), str) for key in ("role", "content"))
