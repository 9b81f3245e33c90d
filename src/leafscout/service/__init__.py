"""The advisory service: farmers submit reports, workers analyse photos, experts answer."""
