"""Training of the tissue network."""
