"""The demo, on synthetic leaves of known severity."""
