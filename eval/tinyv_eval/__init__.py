"""Evaluation, audits and reports. Importing this loads neither TRL nor torch."""

from tinyv_eval.benchmarks import load_benchmarks
from tinyv_eval.folder import read_samples
from tinyv_eval.samples import Completion, Sample, grade
from tinyv_eval.scores import score

__all__ = ["Completion", "Sample", "grade", "load_benchmarks", "read_samples", "score"]
