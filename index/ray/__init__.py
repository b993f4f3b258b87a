"""The index spread over a Ray cluster."""
