"""What a client is told when its request fails."""

import logging
import time
from collections.abc import Mapping

from starlette.exceptions import HTTPException

from ebbtide import exceptions as errors

_log = logging.getLogger(__name__)

# Each code's status and meaning.
CODES = {
    "bad_request": (400, "The path, the query or the JSON cannot be read"),
    "unauthorized": (401, "The token is missing, unknown or revoked"),
    "forbidden": (403, "The token does not cover the bank, or is read-only"),
    "not_found": (404, "There is no such entry"),
    "no_route": (404, "There is no such route"),
    "wrong_method": (405, "The route does not take that method"),
    "too_large": (413, "The body is over the limit"),
    "wrong_content_type": (415, "The body is not application/json"),
    "invalid_argument": (422, "An argument is missing, unknown or wrong. Nothing was written"),
    "rate_limited": (429, "The token is over its rate"),
    "internal": (500, "The service failed. Its log says where"),
    "store_error": (500, "Redis refused the call, or holds data that cannot be read"),
    "provider_error": (502, "The embedder failed"),
    "store_unavailable": (503, "Redis cannot be reached. Nothing was written"),
    "busy": (503, "The request waited too long for its turn. Nothing was written"),
    "write_uncertain": (504, "The write may have applied, in whole or in part"),
    "store_full": (507, "Redis is out of room. Reads and deletes still work"),
}
# The messages of these can hold the server's address or its keys, so clients get the code's.
_PRIVATE = (
    (errors.WriteUncertain, "write_uncertain"),
    (errors.StoreUnavailable, "store_unavailable"),
    (errors.StoreFull, "store_full"),
    (errors.StoreError, "store_error"),
    (errors.ProviderError | errors.MissingExtra, "provider_error"),
)
_QUIET_SECONDS = 10
_logged_at: dict[str, float] = {}


class Problem(HTTPException):
    """An answer that is not a success. Its message is fit for the client."""

    def __init__(
        self, code: str, message: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        status, meaning = CODES[code]
        if status == 503:
            headers = {"Retry-After": "1"}
        super().__init__(status, message or meaning, headers)
        self.code = code


def problem_of(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, errors.NotFound):
        return Problem("not_found", str(error))
    if isinstance(error, errors.InvalidValue | errors.InvalidType):
        return Problem("invalid_argument", str(error))
    code = next((code for kind, code in _PRIVATE if isinstance(error, kind)), "internal")
    _note(code, error)
    if code == "store_full" and hasattr(error, "__notes__"):
        return Problem(code, f"{CODES[code][1]}. Part of the call has applied")
    return Problem(code)


def _note(code: str, error: Exception) -> None:
    """An outage fails every request, and need not fill the log."""
    if time.monotonic() < _logged_at.get(code, -_QUIET_SECONDS) + _QUIET_SECONDS:
        return
    _logged_at[code] = time.monotonic()
    if isinstance(error, errors.StoreUnavailable | errors.StoreFull | errors.MissingExtra):
        _log.warning("%s", error)
    else:
        _log.error("a call failed with %s", code, exc_info=error)
