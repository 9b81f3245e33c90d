"""Scores of severity against the user's masks or ratings."""
