"""Monitoring of plants over time: series, curves, events and notifications."""
