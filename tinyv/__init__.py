"""A rule check for maths answers, with a small LLM judge behind it."""

from tinyv.errors import JudgeError, TinyVError
from tinyv.verdict import Verdict
from tinyv.verifier import Verifier

__all__ = ["JudgeError", "TinyVError", "Verdict", "Verifier"]
