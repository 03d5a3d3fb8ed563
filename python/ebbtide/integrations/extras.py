"""Names the extra that brings a missing package."""

from collections.abc import Iterator
from contextlib import contextmanager

from ebbtide.exceptions import MissingExtra


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Goes around the imports of an optional package."""
    try:
        yield
    except ImportError as error:
        message = f"this needs the {extra} extra: pip install 'ebbtide[{extra}]' ({error})"
        raise MissingExtra(message) from error
