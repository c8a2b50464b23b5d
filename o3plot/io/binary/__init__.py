"""SPSS, Stata and Parquet files, with their metadata."""
