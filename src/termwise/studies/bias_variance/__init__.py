"""Squared bias, variance and noise."""
