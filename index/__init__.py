"""Bit-packed codes in memory, ranked by weights. Knows nothing of pictures or SQL."""
