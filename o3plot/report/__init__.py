"""The text and the tables that report a result."""
