"""The `segment` command: segments, named by their tissue class."""
