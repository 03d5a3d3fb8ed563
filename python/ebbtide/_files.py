"""Writes a file whole or not at all, and says which file could not be read."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ebbtide import _checks
from ebbtide.exceptions import EbbtideError, InvalidType, InvalidValue, UnreadableFile


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Goes around the reading of a file, and puts its name before the cause of a failure."""
    shown = "standard input" if name == "-" else name
    try:
        yield
    except (OSError, InvalidValue, InvalidType) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableFile(f"{shown}: {cause}") from None
    except MemoryError as error:
        error.add_note(f"It was reading {shown}: split that, or allow more memory")
        raise


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Goes around the writing of a file or a folder, and names it in a failure."""
    try:
        yield
    except EbbtideError:
        raise
    except OSError as error:
        raise InvalidValue(f"cannot write {name}: {error.strerror}") from None


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[IO[bytes]]:
    """An earlier file stays until the new one is whole. Only its owner may read a private one."""
    target = Path(_checks.path(path, "the file's name"))
    with writing(os.fspath(path)):
        if target.exists() and not target.is_file():
            with target.open("wb") as device:
                yield device
            return
        target = Path(os.path.realpath(target))
        part = target.with_name(f"{target.name[:50]}.{os.urandom(4).hex()}.part")
        mode = 0o600 if private else 0o666
        try:
            with open(part, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as opened:
                if target.exists() and not private:
                    shutil.copymode(target, part)
                yield opened
                opened.flush()
                os.fsync(opened.fileno())
            part.replace(target)
        finally:
            part.unlink(missing_ok=True)


def write(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replaces a file. Text is written as UTF-8."""
    with replacing(path) as file:
        file.write(
            content if isinstance(content, bytes) else content.encode(errors="backslashreplace")
        )
