"""Text to tokens, tokens to typed values, and the question to a task."""
