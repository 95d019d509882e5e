"""Choose the verdicts that are most worth labelling."""
