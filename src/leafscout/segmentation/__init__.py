"""Unsupervised segmentation of one photo, by a self-trained network."""
