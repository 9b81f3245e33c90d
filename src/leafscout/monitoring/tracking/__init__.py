"""The frame-by-frame tracker of one series."""
