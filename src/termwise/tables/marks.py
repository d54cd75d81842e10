"""How people and libraries say that a value is missing. The marks are in lower case."""

import sys
from typing import Any

ABSENT = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})
"""Among numbers or dates, these can mean nothing else."""
DOUBTFUL = ABSENT | {"?", "."}
"""These are likely to mean it, so the user is asked."""


def is_absent(value: Any) -> bool:
    pandas_na = getattr(sys.modules.get("pandas"), "NA", None)
    return value is None or value is pandas_na or bool(value != value)
