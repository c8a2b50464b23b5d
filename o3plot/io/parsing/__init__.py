"""Conversion of the raw cells of a text file or a worksheet to a table of typed columns."""
