"""Reads data frames, arrays, files, Parquet data sets and Dask frames."""
