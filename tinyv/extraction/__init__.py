"""Find the final answer in a response, in time that is linear in the response's length."""

from tinyv.extraction.boxes import find_boxes, with_plain_boxes
from tinyv.extraction.limits import MAX_ANSWER_CHARS, MAX_NESTING, MAX_RESPONSE_CHARS, exceeds_limits
from tinyv.extraction.lists import closing_answer
from tinyv.extraction.phrases import bare_value, find_phrases
from tinyv.extraction.revisions import after_second_thoughts, is_closing, is_ruled_out, replaces_box
from tinyv.responses import after_reasoning, without_control_tokens

__all__ = ["MAX_ANSWER_CHARS", "MAX_NESTING", "MAX_RESPONSE_CHARS", "exceeds_limits", "extract_answer"]


def extract_answer(response: str) -> str | None:
    """Return the last statement of the answer after any reasoning, be it a box or a closing phrase.

    Statements that list parts or guesses are returned together. None means that the response gives no answer.

    Args:
        response: The whole text that the model wrote.
    """
    conclusion = after_reasoning(response) or ""
    text = without_control_tokens(with_plain_boxes(conclusion[-MAX_RESPONSE_CHARS:].replace("\r\n", "\n"))).rstrip()
    boxes = find_boxes(text)
    phrases = find_phrases(text, boxes[-1].end if boxes else 0)
    boxes = [box for box in boxes if not is_ruled_out(text, box)]
    if not (boxes or phrases):
        return bare_value(text) if len(conclusion) < len(response) else None
    answer = closing_answer(text, boxes)
    if answer:
        phrases = [phrase for phrase in phrases if replaces_box(text, phrase, answer)]
    if not phrases:
        return (answer and after_second_thoughts(answer, text[boxes[-1].end :])) or None
    answer, rest = closing_answer(text, [*boxes, *phrases]), text[phrases[-1].end :]
    revised = after_second_thoughts(answer, rest)
    return (revised if revised != answer or is_closing(rest) else None) or None
