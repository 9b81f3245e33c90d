"""Readers of reference data: mask images, annotation exports and ratings."""
