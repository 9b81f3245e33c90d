"""The tissue classes, and the colour classifier that version 1 profiles contain."""
