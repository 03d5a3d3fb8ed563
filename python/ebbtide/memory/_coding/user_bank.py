"""Names the bank of a person's preferences, which on a shared server must be theirs alone."""

import getpass
import hashlib
import os
import re
import socket
from contextlib import suppress

from ebbtide import _checks
from ebbtide.store._server.folder import home_folder
from ebbtide.store._store import Store

# The private server has one user, and this is their bank. On any other, everybody reads it.
SHARED = "user-wide"


def user_bank(store: Store) -> str:
    if chosen := _checks.variable("EBBTIDE_USER_BANK"):
        return chosen
    return SHARED if store._transport.is_private else _own()


def _own() -> str:
    """It follows git's e-mail address to other machines. Once chosen here, it stays."""
    try:
        login = getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        login = "unnamed"
    account = f"{login} {os.path.expanduser('~')}"
    noted = f"user-bank-{_digest(account)}"
    with suppress(OSError):
        if name := (home_folder("hook", create=False) / noted).read_text():
            return name
    # Slow to import, and needed once.
    from ebbtide.conversation._commits import configured_email

    email = configured_email().lower()
    label = re.sub(r"[^\w.-]+", "-", email.partition("@")[0] or login)[:40]
    name = f"user-{label}-{_digest(email or f'{account} {socket.gethostname()}')}"
    # A service may have no home to write in. It then works the name out each time.
    with suppress(OSError):
        (home_folder("hook") / noted).write_text(name)
    return name


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
