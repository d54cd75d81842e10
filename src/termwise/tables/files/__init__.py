"""Reads a text file, a workbook or a Parquet file, for `tw.read` and the command line."""
