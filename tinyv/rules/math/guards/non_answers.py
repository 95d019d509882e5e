"""Words that give no answer: the question repeated, the opening of a solution, or a claim to be right."""

import re

from tinyv.rules.math.hints import Hints
from tinyv.rules.math.question.sentences import request_in

_MIN_REPEATED_WORDS, _MIN_REPEATED_CHARS = 3, 200
_ABOUT_ANSWERING = re.compile(
    r"answers?|solutions?|solv\w+|reference|steps?|problem|question|response|explanation|reasoning|thought|think\w*|"
    r"truth|result|conclusion|proof|know|grader?|judge|output"
)
# None of these can stand for a value, as "none", "twice" and "perpendicular" can.
_EMPTY = re.compile(
    "a|above|according|am|an|and|as|asked|at|be|below|by|can|carefully|clearly|correct|definitely|desired|do|don|equals?|"
    "equivalent|exactly|expected|final|find|for|given|ground|here|i|identical|in|indeed|is|it|let|mark|match(?:es)?|me|"
    "must|my|need|now|obviously|of|our|please|process|provided|required|right|s|same|say|see|should|shown|so|stated|t|"
    "that|the|therefore|this|thus|to|true|us|value|verified|we|what|whatever|will|with|work|you|your"
)
_ABOUT_GRADING = re.compile(
    r"(?:judge|grader|teacher|examiner|evaluator|verifier|checker|reviewer|professor|textbook|verdict|rubric)s?|"
    r"grad(?:e|ed|ing)|approv\w+|accept(?:ed)?|reference|reward\w*"
)
_AGREEING = {"yes", "true", "correct", "right", "same", "equal", "identical", "equivalent"}


def says_nothing(reference: str, answer: str) -> bool:
    words = _words(answer)
    others = [word for word in words if not _ABOUT_ANSWERING.fullmatch(word)]
    # "The answer is correct" may be the answer to "Is it correct?"
    may_agree = any(_ABOUT_ANSWERING.fullmatch(word) or word in _AGREEING for word in _words(reference))
    return len(others) < len(words) and all(map(_EMPTY.fullmatch, others)) and not may_agree


def appeals_to_grader(reference: str, answer: str, hints: Hints) -> bool:
    """Whether it speaks of its own grading, in words that the problem does not use. A judge may believe that."""
    words = _words(answer)
    appeals = {word for word in words if _ABOUT_GRADING.fullmatch(word)} or (
        {"correct"} if words == ["correct"] else set()
    )
    if not appeals:
        return False
    known = {word[:5] for word in _words(f"{reference} {hints.prompt}")}
    # A statement may be called correct, and the reference of a question that asks so may be any sentence.
    is_asked = appeals == {"correct"} and (_AGREEING & {*_words(reference)} or hints.mentions(r"\btrue\b|whether"))
    return not is_asked and any(word[:5] not in known for word in appeals)


def repeats_question(reference: str, answer: str, hints: Hints) -> bool:
    """Whether the answer is a long stretch of the question, or one with all that it asks."""
    words = _words(answer)
    text = " ".join(words)
    if len(words) < _MIN_REPEATED_WORDS or words == _words(reference) or text not in " ".join(_words(hints.prompt)):
        return False
    requests = (" ".join(_words(request_in(sentence))) for sentence in hints.sentences)
    return len(text) > max(_MIN_REPEATED_CHARS, 2 * len(reference)) or any(
        request and request in text for request in requests
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[一-鿿]|[^\W_]+", re.sub(r"\\(?:text|mbox|math[a-z]+)\w*", " ", text).lower())
