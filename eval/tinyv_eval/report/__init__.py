"""One HTML file, which opens offline, about training runs, evaluations and audits."""

from tinyv_eval.report.page import write_report

__all__ = ["write_report"]
