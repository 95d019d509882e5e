"""Saved verdicts: one record, one writer and one reader, whether a run, an evaluation, an audit or a server made it."""

from tinyv.records.folders import (
    JOURNAL_FILE,
    RESULTS_FILE,
    SAMPLES_FILE,
    SETTINGS_FILE,
    curve_folders,
    kind_of,
    last_evaluation,
    verdict_files,
)
from tinyv.records.log import VerdictLog, append_log, read_log
from tinyv.records.reading import (
    audited_answers,
    audited_pairs,
    read_responses,
    read_verdicts,
    rollouts,
    saved_generations,
)
from tinyv.records.record import PROMPT_TOO_LONG, REQUEST_FAILED, UNGRADED, Record

__all__ = [
    "JOURNAL_FILE",
    "PROMPT_TOO_LONG",
    "REQUEST_FAILED",
    "RESULTS_FILE",
    "SAMPLES_FILE",
    "SETTINGS_FILE",
    "UNGRADED",
    "Record",
    "VerdictLog",
    "append_log",
    "audited_answers",
    "audited_pairs",
    "curve_folders",
    "kind_of",
    "last_evaluation",
    "read_log",
    "read_responses",
    "read_verdicts",
    "rollouts",
    "saved_generations",
    "verdict_files",
]
