"""Profiles, which adapt severity to a user, and their teaching."""
