"""Telling copies of one picture from other pictures, by their pixels alone."""
