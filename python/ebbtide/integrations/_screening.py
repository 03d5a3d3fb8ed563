"""The firewall for values that a framework reads back, which must keep their shape."""

from collections.abc import Mapping

from ebbtide.privacy._firewall import Firewall, Refusal

OFF_THE_RECORD = "[redacted:off_the_record]"


def screened(value: object, name: str = "") -> object:
    """A copy with markers in place of its secrets. `name` is the key that it stands under.

    A string that is off the record is replaced whole.
    """
    if isinstance(value, Mapping):
        return {screened_key(key): screened(item, str(key)) for key, item in value.items()}
    for kind in (list, tuple):
        if isinstance(value, kind):
            return kind(screened(item, name) for item in value)
    try:
        return Firewall().metadata(value, name)
    except Refusal:
        return OFF_THE_RECORD


def screened_key(key: object) -> object:
    # A dict's keys may be random by design, as ids are.
    return screened(key, "id")
