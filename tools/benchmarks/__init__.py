"""Scripts that produce the figures in docs/accuracy.md and docs/speed.md."""
