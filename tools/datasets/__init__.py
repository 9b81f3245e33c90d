"""The public photo sets that training and benchmarks share."""
