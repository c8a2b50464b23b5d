"""Reading files into DataFrames, and writing tables to files."""
