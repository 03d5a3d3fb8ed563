"""Time zones by their IANA names, and which of them this machine is in."""

import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from ebbtide.exceptions import InvalidType, InvalidValue

_WEEK, _WEEKS_COMPARED = 7 * 86_400, range(-104, 53)
# Files of the zone database that stand for whatever the machine is set to.
_NOT_PLACES = ("localtime", "posixrules")


def named(name: object) -> tzinfo:
    """The zone of a name such as "Europe/Lisbon". `str` of it gives the name back."""
    if not isinstance(name, str):
        raise InvalidType(
            f'timezone must be a name such as "Europe/Lisbon", not {type(name).__name__}'
        )
    if (zone := _found(name)) is None:
        raise InvalidValue(
            f'timezone must be an IANA name such as "Europe/Lisbon", not {name!r:.80}'
        )
    return zone


def of_machine() -> tzinfo:
    """The zone that local time is in, or UTC if no named zone keeps the same time."""
    return _of_machine(os.environ.get("TZ"), time.tzname, time.timezone)


@lru_cache(1024)
def rules(zone: tzinfo) -> bytes:
    """The zone's TZif file, for the core. It is the one that Python reads, so the two agree."""
    if zone is UTC:
        return b""
    import zoneinfo

    for folder in zoneinfo.TZPATH:
        if os.path.isfile(path := os.path.join(folder, str(zone))):
            with open(path, "rb") as file:
                return file.read()
    from importlib import resources

    return resources.files("tzdata.zoneinfo").joinpath(str(zone)).read_bytes()


@lru_cache(1024)
def _found(name: str) -> tzinfo | None:
    if name == "UTC":
        return UTC
    if name in _NOT_PLACES or name.startswith(("posix/", "right/")):
        return None
    # Slow to import, and a bank in UTC does without.
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError, ImportError):
        return None


@lru_cache(16)
def _of_machine(variable: str | None, *_local_time: object) -> tzinfo:
    setting = "/etc/localtime" if variable is None else variable.removeprefix(":")
    for name in _names_along(setting):
        if zone := _found("UTC" if name == "Etc/UTC" else name):
            return zone
    return _keeping_local_time()


def _names_along(path: str) -> Iterator[str]:
    """A name, or those of the files that a link leads to."""
    yield path.rpartition("zoneinfo/")[2]
    if os.path.islink(path):
        for target in (os.readlink(path), os.path.realpath(path)):
            yield target.rpartition("zoneinfo/")[2].removeprefix("posix/")


def _keeping_local_time() -> tzinfo:
    """A container's copy of /etc/localtime has no name, nor has a rule such as TZ=CST-8."""
    now = int(time.time())
    local = {(at := now + week * _WEEK): time.localtime(at) for week in _WEEKS_COMPARED}
    if not any(clock.tm_gmtoff for clock in local.values()):
        return UTC
    from zoneinfo import available_timezones

    def agrees(zone: tzinfo) -> bool:
        offsets = ((datetime.fromtimestamp(at, zone).utcoffset(), at) for at in local)
        return all(
            one is not None and one.total_seconds() == local[at].tm_gmtoff for one, at in offsets
        )

    def unlikeness(zone: tzinfo) -> tuple[bool, bool, str]:
        letters = datetime.fromtimestamp(now, zone).tzname()
        return letters != local[now].tm_zone, "/" not in str(zone), str(zone)

    zones = filter(None, map(_found, available_timezones()))
    return min(filter(agrees, zones), key=unlikeness, default=UTC)
