"""Text formatting, caching and the Numba set-up."""
