"""Grouping similar codes."""
