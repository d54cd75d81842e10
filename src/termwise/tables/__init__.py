"""Reads data frames, arrays, Parquet files and Dask frames."""
