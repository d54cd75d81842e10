"""From a solver's answer to a fitted model."""
