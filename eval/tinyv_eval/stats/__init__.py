"""From graded samples to scores and tables."""
