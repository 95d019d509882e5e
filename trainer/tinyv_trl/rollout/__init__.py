"""From problems to the rows of an update. Nothing here needs a Trainer."""
