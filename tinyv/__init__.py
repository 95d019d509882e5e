"""A rule check for maths answers, with a small LLM judge behind it."""

from tinyv.types import JudgeError, TinyVError, Verdict
from tinyv.verifier import Verifier
from tinyv.verl import compute_score

__all__ = ["JudgeError", "TinyVError", "Verdict", "Verifier", "compute_score"]
