"""What can be known and fetched before a run starts."""
