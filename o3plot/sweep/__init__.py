"""Subset enumeration, and running a detector over the subsets."""
