"""The public functions and classes: documented wrappers around the other packages."""
