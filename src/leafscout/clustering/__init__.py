"""Grouping of unlabelled photos, near-duplicate search and novelty detection."""
