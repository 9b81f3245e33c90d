"""Pretrained networks: their catalogue, their weights, and features from a photo."""
