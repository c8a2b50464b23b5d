"""The detector protocol, one module per method, and their compiled kernels."""
