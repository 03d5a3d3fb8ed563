"""Logins that change, such as a cloud's tokens."""

from collections.abc import Callable
from typing import Protocol

from ebbtide._interruptions import is_from_signal
from ebbtide.exceptions import InvalidType, StoreUnavailable

# A password, or a user and a password.
Login = tuple[str | bytes, ...]


class HasCredentials(Protocol):
    """As redis-py's `CredentialProvider`."""

    def get_credentials(self) -> Login: ...


Provider = HasCredentials | Callable[[], Login]


class Credentials:
    """Asks a user's provider, and checks its answer. It shows nothing of either."""

    def __init__(self, provider: Provider) -> None:
        ask = getattr(provider, "get_credentials", provider)
        if not callable(ask):
            raise InvalidType(
                "credential_provider must be a redis-py CredentialProvider or a function, "
                f"not {type(provider).__name__}"
            )
        self._ask: Callable[[], object] = ask

    def get_credentials(self) -> Login:
        try:
            login = self._ask()
        except Exception as error:
            if is_from_signal(error):
                raise
            # Its words may hold a secret, and ours are shown and logged.
            raise StoreUnavailable(
                f"cannot log in: the credential provider raised {type(error).__name__}"
            ) from error
        match login:
            case [str() | bytes() as password] | [None | "", str() | bytes() as password]:
                return (password,)
            case [str() | bytes() as user, str() | bytes() as password]:
                return user, password
        raise InvalidType(
            "the credential provider must return strings, as (user, password) or (password,)"
        )
