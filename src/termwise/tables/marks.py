"""How people write that a value is missing, in lower case."""

ABSENT = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})
"""Among numbers or dates, these can mean nothing else."""
DOUBTFUL = ABSENT | {"?", "."}
"""These are likely to mean it, so the user is asked."""
