"""Approximate search: groups of similar codes, of which a query reads the likeliest."""
