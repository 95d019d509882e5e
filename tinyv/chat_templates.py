"""Running a tokenizer's chat template, for a policy or a judge, so that it writes the same text on any day."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from tinyv.types import TinyVError

# Llama's templates have this date when they are given none.
_DATE = datetime(2024, 7, 26)
# A server can be sent a string, but no function in place of its clock.
DATE_AS_TEXT = {"date_string": _DATE.strftime("%d %b %Y")}
FIXED_DATE = DATE_AS_TEXT | {"strftime_now": _DATE.strftime}


class TemplateRefusal(TinyVError):
    """The chat template raised an error."""


def render(
    tokenizer: Any, messages: Sequence[Mapping[str, str]], settings: Mapping[str, Any], *, awaits_reply: bool = True
) -> str:
    try:
        return tokenizer.apply_chat_template(
            messages, add_generation_prompt=awaits_reply, tokenize=False, **(FIXED_DATE | dict(settings))
        )
    except Exception as error:  # A template is a program, and may raise anything.
        given = f" or the chat_template_kwargs {settings!r:.200}" if settings else ""
        raise TemplateRefusal(f"The chat template refused the messages {messages!r:.200}{given}: {error}") from None
