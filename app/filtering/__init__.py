"""The one filter, answered from memory, and so alike on every database."""
