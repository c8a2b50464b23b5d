"""Which cells explain a flag, and their expected values."""
