"""Background jobs. Each is idempotent, and safe for two workers to run concurrently."""
