"""Saved verdicts: one record, one writer and one reader, whether a run, an evaluation, an audit or a server made it."""

from tinyv.records.log import VerdictLog
from tinyv.records.reading import read_responses, read_verdicts, rollouts
from tinyv.records.record import Record

__all__ = ["Record", "VerdictLog", "read_responses", "read_verdicts", "rollouts"]
