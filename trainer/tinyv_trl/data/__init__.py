"""From settings to problems and prompts."""
