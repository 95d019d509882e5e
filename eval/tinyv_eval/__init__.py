"""Evaluation, audits and reports. Importing this loads neither TRL nor torch."""

from tinyv_eval.harness.benchmarks import load_benchmarks
from tinyv_eval.harness.comparison import compare
from tinyv_eval.harness.evaluation import evaluate
from tinyv_eval.harness.folder import read_samples
from tinyv_eval.harness.regrading import regrade
from tinyv_eval.samples import Completion, Sample, grade
from tinyv_eval.stats.scores import score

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
