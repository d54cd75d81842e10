"""Writes a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from termwise.errors import TermwiseError


def checked_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise TermwiseError(f"{path!r:.80} is not the path of a file.")
    return Path(path)


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """If writing fails, what was there before is left as it was. Its permissions are kept."""
    target = Path(os.path.realpath(checked_path(path)))
    draft = target.with_name(f".termwise-{secrets.token_hex(8)}.tmp")
    try:
        if target.exists() and not target.is_file():
            raise OSError("it is not a plain file")
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        reason = error.strerror or str(error)
        raise TermwiseError(
            f"Cannot write {str(path)!r}: {reason}. Choose another path."
        ) from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()
