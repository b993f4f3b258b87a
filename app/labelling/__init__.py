"""Recognising pictures by the labels of others, and finding the labels that are wrong."""
