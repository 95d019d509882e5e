"""The files of an audit's folder."""

SUMMARY_FILE = "audit.json"
PAIRS_FILE = "pairs.jsonl"
CALLS_FILE = "calls.jsonl"
DISPUTED_FILE = "disputed.jsonl"
CORRECTIONS_FILE = "corrections.jsonl"
