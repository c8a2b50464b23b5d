"""Delimited and aligned text files."""
