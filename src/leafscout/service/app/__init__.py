"""Server-side support for the farmers' phone app, whose sources are in the project's ``app/``."""
