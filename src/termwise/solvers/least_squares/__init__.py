"""Least squares by orthogonal updates, on a triangular factor of the table."""
