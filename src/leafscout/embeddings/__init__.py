"""Feature vectors of photos, and their cache."""
