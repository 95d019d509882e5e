"""What the question says: its sentences, its formulas and its options."""
