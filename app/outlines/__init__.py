"""Outlines of objects: in one picture when asked, and kept for all of a concept's pictures."""
