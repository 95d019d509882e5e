"""A run's folder: its identity, checkpoints, logs, model card and uploads."""
