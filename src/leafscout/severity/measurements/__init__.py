"""The measurement of one photo, and its interval."""
