"""Doing once the work that candidates have in common, with the same scores to the last bit."""
