"""The careful walk, by Givens rotations, for alternatives, dependent columns and wide data."""
