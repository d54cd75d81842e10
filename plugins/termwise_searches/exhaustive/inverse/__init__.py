"""The fast walk, which bounds what dropping columns must cost from the inverse of X'X."""
