"""Discovery and decoding of photos and videos."""
