"""Pictures to codes, and examples to classifiers. Knows nothing of HTTP or SQL."""
