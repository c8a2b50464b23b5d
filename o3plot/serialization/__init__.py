"""The saved format, by an explicit schema, and its migrations."""
