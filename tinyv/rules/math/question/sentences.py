"""Find the problem, and what it asks, among the instructions that a prompt puts around it.

No list of wordings is complete, so nothing here depends on a sentence's place: an instruction that goes unrecognised
is one more sentence, and hides none of the others.
"""

import re

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-ZА-Я¿])|(?<=[.?]\$)\s+(?=[A-Z])|(?<=[。？])|\n\s*\n|\n(?=[A-Z][a-z])")
_ABOUT_THE_RESPONSE = re.compile(
    r"step[- ]by[- ]step|\\boxed|</?(?:think|answer)>|answer:|\b(?:reason(?:ing)?|think(?:ing)?|respon(?:d|se)|reply|"
    r"assistant|you are an?|format\w*|latex|markdown|tags?|(?:final|last|new|separate|own) line|"
    r"(?:in|inside|within) a box|box (?:it|the|your)|your (?:work\w*|steps|solution)|explain\w*|justif\w+)\b",
    re.IGNORECASE,
)
_ABOUT_THE_PROBLEM = re.compile(
    r"[\d=?]|\\(?!boxed)[a-z]|respectively|(?:creas|cend)ing order|nearest|decimal place|\b(?:factor|expand|simplif)",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"\b(?:find|determine|compute|calculate|evaluate|solve|give|state|list|enter|write|express|report|provide|name|"
    r"identify|what|which(?= of| is)|how (?:many|much|old|long|far))\b|^[^,]*[?？]$|求|найдите",
    re.IGNORECASE,
)
_BLANK = re.compile(r"(?:\\?_){2,}|[?？]$")


def problem_sentences(question: str) -> list[str]:
    """Without the sentences that only say how to respond."""
    sentences = filter(None, map(str.strip, _SENTENCE_END.split(question)))
    return [text for text in sentences if _ABOUT_THE_PROBLEM.search(text) or not _ABOUT_THE_RESPONSE.search(text)]


def request_in(sentence: str) -> str:
    """The part of a sentence that asks for something, without the givens before it. Empty if it asks for nothing."""
    if request := _REQUEST.search(sentence):
        return sentence[request.start() :]
    return re.split(r"\bthen\b", sentence)[-1] if _BLANK.search(sentence) else ""
