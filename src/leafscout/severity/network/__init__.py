"""The tissue network: its two passes over a photo, and the refinement of their results."""
