"""Batches of per-photo tasks: process pool, Dask, result cache and output guard."""
