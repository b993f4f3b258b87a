"""Experiments that measure descriptors, classifiers and queries on labelled pictures."""
