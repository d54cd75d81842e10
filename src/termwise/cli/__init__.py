"""The command line. Nothing numerical is imported until a command runs."""

import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import fields

from cyclopts import CycloptsError

from termwise.cli.commands import app
from termwise.cli.options import Modelling, Reading, Searching
from termwise.errors import TermwiseError, TermwiseWarning
from termwise.output.grid import cell

REFUSED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141

_FLAGS = [field.name for group in (Modelling, Searching, Reading) for field in fields(group)]
_FLAGS += ["n_best", "holdout", "errors", "level", "folds"]  # those of single commands
# An option of the API in a message, unless it is within a call or within the user's quoted text.
_KEYWORD = re.compile(
    rf"""'[^']*'|\w\([^()]*\)|(?<![\w-])(?P<name>{"|".join(_FLAGS)})"""
    r"""=(?:"(?P<value>[^"]+)"|(?P<literal>\d[\d.]*\b|'[^']*')|(?=[\s,.]|$))"""
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    said: set[str] = set()

    def show(message: Warning | str, *where: object, **more: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say("warning", str(message))

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as files are read, whatever the locale
    with warnings.catch_warnings():
        warnings.simplefilter("always", TermwiseWarning)
        warnings.showwarning = show
        try:
            app(arguments)
            sys.stdout.flush()
        except CycloptsError as error:
            _say("error", f"{str(error).strip()} See --help.")
            return MISUSED
        except KeyboardInterrupt:
            return INTERRUPTED
        except BrokenPipeError:  # as under `| head`; Python would flush again on its way out
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        except (TermwiseError, OSError, MemoryError) as error:
            _say("error", _reason(error))
            return REFUSED
    return 0


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or "There is not enough memory."


def _say(kind: str, message: str) -> None:
    print(f"termwise: {kind}: {cell(with_flags(message))}", file=sys.stderr)


def with_flags(message: str) -> str:
    """A message that names Python's options, with the command line's in their place."""
    return _KEYWORD.sub(_as_flag, message)


def _as_flag(match: re.Match[str]) -> str:
    if not match["name"]:
        return match[0]
    value = match["value"] or match["literal"] or ""
    return f"--{match['name'].replace('_', '-')} {value}".rstrip()
