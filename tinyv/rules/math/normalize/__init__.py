"""First: bring an answer's text to one spelling."""
