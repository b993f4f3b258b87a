"""Importing the labels that other tools wrote: read by `formats/`, matched, and then applied."""
