"""Names the extra that brings a missing package."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from ebbtide.exceptions import MissingExtra


def _missing(extra: str, cause: object) -> MissingExtra:
    return MissingExtra(f"this needs the {extra} extra: pip install 'ebbtide[{extra}]' ({cause})")


def require(extra: str, *packages: str) -> None:
    """Fails early and by name, without the cost of an import."""
    if missing := [package for package in packages if find_spec(package) is None]:
        raise _missing(extra, f"{', '.join(missing)} is not installed")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Goes around the imports of an optional package."""
    try:
        yield
    except ImportError as error:
        raise _missing(extra, error) from error
