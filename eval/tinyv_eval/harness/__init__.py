"""Evaluate, regrade and compare, and the folder that they share."""
