"""A frame -> variables, labels, groups and a cell mask; the user's decisions."""
