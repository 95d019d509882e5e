"""Measure and classify a rule's false negatives."""

from tinyv_eval.audit.auditing import audit

__all__ = ["audit"]
