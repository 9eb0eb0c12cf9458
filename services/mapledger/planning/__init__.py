"""Defaults, ranges and sizing: what can be decided about a job before any number is computed."""
