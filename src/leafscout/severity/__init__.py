"""Disease severity: tissue classification, and the affected percentage of each leaf."""
