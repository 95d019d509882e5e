"""Evaluation, audits and reports. Importing this loads neither TRL nor torch."""

from tinyv_eval.benchmarks import load_benchmarks
from tinyv_eval.comparison import compare
from tinyv_eval.folder import read_samples
from tinyv_eval.harness import evaluate
from tinyv_eval.regrading import regrade
from tinyv_eval.samples import Completion, Sample, grade
from tinyv_eval.scores import score

__all__ = [
    "Completion",
    "Sample",
    "compare",
    "evaluate",
    "grade",
    "load_benchmarks",
    "read_samples",
    "regrade",
    "score",
]
