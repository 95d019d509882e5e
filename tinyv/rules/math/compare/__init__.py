"""Third: compare the two sides."""
