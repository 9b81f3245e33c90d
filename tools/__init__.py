"""Development tools: data sets, training and benchmarks. Run them as ``python -m tools.…``."""
