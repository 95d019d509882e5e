"""Find the final answer in a response, in time that is linear in the response's length."""

from tinyv.extraction.boxes import find_boxes, lone_closing_box, with_plain_boxes
from tinyv.extraction.lists import closing_answer
from tinyv.extraction.phrases import bare_value, concluding_sentence, find_phrases
from tinyv.extraction.revisions import after_second_thoughts, gives_up, is_ruled_out, standing_phrases
from tinyv.extraction.statements import MAX_ANSWER_CHARS, MAX_NESTING, MAX_RESPONSE_CHARS, exceeds_limits, is_prose
from tinyv.extraction.words import PLAN
from tinyv.responses import after_reasoning, before_end_token, before_new_problems, without_control_tokens

__all__ = ["MAX_ANSWER_CHARS", "MAX_NESTING", "MAX_RESPONSE_CHARS", "exceeds_limits", "extract_answer"]


def extract_answer(response: str, *, sentences: bool = True) -> str | None:
    """Return the last statement of the first problem's answer, after any reasoning, or None if there is none.

    Statements that list parts or guesses are returned together.

    Args:
        response: The whole text that the model wrote.
        sentences: Whether a concluding sentence counts, where no box or phrase states the answer.
    """
    own = before_end_token(response)
    # A heading only restates the problem if nothing before it answers, or declines to.
    for first in before_new_problems(own):
        answer = _last_answer(first, sentences, has_ended=True, may_be_opening=True)
        if answer and (any(map(str.isdigit, answer)) or not is_prose(answer) or not PLAN.search(answer)):
            return answer
        if gives_up(after_reasoning(first) or ""):
            return None
    return _last_answer(own, sentences, has_ended=len(own) < len(response)) or None


def _last_answer(response: str, sentences: bool, has_ended: bool, may_be_opening: bool = False) -> str:
    conclusion = after_reasoning(response) or ""
    if answer := len(conclusion) < MAX_RESPONSE_CHARS and lone_closing_box(conclusion):
        return answer
    text = without_control_tokens(with_plain_boxes(conclusion[-MAX_RESPONSE_CHARS:].replace("\r\n", "\n"))).rstrip()
    boxes = find_boxes(text)
    start = boxes[-1].end if boxes else 0
    boxes = [box for box in boxes if not is_ruled_out(text, box)]
    if statements := boxes + standing_phrases(text, boxes, find_phrases(text, start)):
        return after_second_thoughts(text, statements[-1], closing_answer(text, statements))
    may_be_bare = not start and (may_be_opening or len(conclusion) < len(response))
    value = bare_value(text, after_a_sum=may_be_opening) if may_be_bare else ""
    return value or (concluding_sentence(text[start:], has_ended, may_be_opening) if sentences else "")
