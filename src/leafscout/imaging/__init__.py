"""Colour, resizing, morphology and quality measures on image arrays."""
