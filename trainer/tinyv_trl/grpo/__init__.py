"""The trainer: its hooks into TRL, grading, validation and checkpoints."""
