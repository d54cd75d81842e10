"""Finds plugins, and makes their objects from names."""
