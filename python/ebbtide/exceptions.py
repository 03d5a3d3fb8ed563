"""Every error that ebbtide raises.

EbbtideError
├── InvalidValue (ValueError)
│   ├── LimitExceeded
│   ├── UnreadableFile
│   ├── CrossPartitionError
│   ├── EmbedderMismatch
│   └── ValidityError
│       ├── ValidityMemberAbsentError
│       ├── ValidityCloseBeforeStartError
│       └── ValidityValidFromConflictError
├── InvalidType (TypeError)
├── UnknownField (AttributeError)
├── NotFound (LookupError)
├── ModelException
│   ├── KeyMutationError
│   ├── AppendOnlyViolation
│   ├── MissingMethod (NotImplementedError)
│   ├── RecordChanged
│   └── RecordDeleted (InvalidType, NotFound)
├── QueryException
├── MissingExtra (ImportError)
├── ProviderError (RuntimeError)
├── JournalBlockedError
├── SupersedeDeclinedError (RuntimeError)
└── StoreError
    ├── StoreUnavailable (ConnectionError)
    │   └── WriteUncertain
    ├── StoreFull
    ├── UnsupportedFormat
    └── CorruptData
"""

__all__ = [
    "AppendOnlyViolation",
    "CorruptData",
    "CrossPartitionError",
    "EbbtideError",
    "EmbedderMismatch",
    "InvalidType",
    "InvalidValue",
    "JournalBlockedError",
    "KeyMutationError",
    "LimitExceeded",
    "MissingExtra",
    "MissingMethod",
    "ModelException",
    "NotFound",
    "ProviderError",
    "QueryException",
    "RecordChanged",
    "RecordDeleted",
    "StoreError",
    "StoreFull",
    "StoreUnavailable",
    "SupersedeDeclinedError",
    "UnknownField",
    "UnreadableFile",
    "UnsupportedFormat",
    "ValidityCloseBeforeStartError",
    "ValidityError",
    "ValidityMemberAbsentError",
    "ValidityValidFromConflictError",
    "WriteUncertain",
]


class EbbtideError(Exception):
    """The base of every ebbtide error."""


class InvalidValue(EbbtideError, ValueError):
    """An argument has a bad value. Nothing was written."""


class LimitExceeded(InvalidValue):
    """Input is past one of the documented limits. Nothing was written."""


class UnreadableFile(InvalidValue):
    """A file cannot be read. The message names the file, the place and the cause."""


class CrossPartitionError(InvalidValue):
    """An edge, a supersession or a key change would span two partitions."""


class EmbedderMismatch(InvalidValue):
    """Vectors are of the wrong size, or from another embedder than those that are stored."""


class ValidityError(InvalidValue):
    """A change to a validity interval was refused."""


class ValidityMemberAbsentError(ValidityError):
    """The record to close or to link is not stored."""

    key: str
    """Its key."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class ValidityCloseBeforeStartError(ValidityError):
    """A record cannot end before it starts."""


class ValidityValidFromConflictError(ValidityError):
    """A stored record cannot get another start."""


class InvalidType(EbbtideError, TypeError):
    """An argument is of the wrong kind, or a record has not been saved yet."""


class UnknownField(EbbtideError, AttributeError):
    """The model has no field of that name."""


class NotFound(EbbtideError, LookupError):
    """No entry or record has that id."""


class ModelException(EbbtideError):
    """A model, a field or a field's value is invalid."""


class KeyMutationError(ModelException):
    """A key field of a stored record changed without `migrate_key=True`."""


class AppendOnlyViolation(ModelException):
    """An append-only record cannot be changed or deleted."""


class MissingMethod(ModelException, NotImplementedError):
    """A model lacks a method that one of its mixins calls."""


class RecordChanged(ModelException):
    """Another client changed a record between its read and its write. Recipes then read again."""


class RecordDeleted(ModelException, InvalidType, NotFound):
    """The record behind an instance is not stored."""

    key: str
    """Its key."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class QueryException(EbbtideError):
    """A query names an unknown field or lookup, or lacks a filter that it needs."""


class MissingExtra(EbbtideError, ImportError):
    """An optional package is not installed. The message names the extra that has it."""


class ProviderError(EbbtideError, RuntimeError):
    """An embedder, a reranker or a language model could not be loaded, or failed."""


class JournalBlockedError(EbbtideError):
    """The firewall stopped a journal entry. Nothing was written."""

    verdict: object
    """The never-record verdict, which says why."""

    def __init__(self, message: str, verdict: object = None) -> None:
        super().__init__(message)
        self.verdict = verdict


class SupersedeDeclinedError(EbbtideError, RuntimeError):
    """The successor's save was declined, so nothing was closed."""

    verdict: object
    """The never-record verdict, or None if the write filter declined."""

    def __init__(self, message: str, verdict: object = None) -> None:
        super().__init__(message)
        self.verdict = verdict


class StoreError(EbbtideError):
    """The server refused or failed a call."""


class StoreUnavailable(StoreError, ConnectionError):
    """The server cannot be reached. A later call connects again."""


class WriteUncertain(StoreUnavailable):
    """A write may have applied, or a part of the call has. Nothing was sent again."""


class StoreFull(StoreError):
    """The server is at its memory limit. Reads and deletes still work."""


class UnsupportedFormat(StoreError):
    """The data was stored by a newer version of ebbtide."""


class CorruptData(StoreError):
    """Stored bytes are not in the format that they claim. The message says what mends them."""

    def __str__(self) -> str:
        return (
            f"{super().__str__()}: `ebbtide doctor` lists the damage, and "
            "`ebbtide doctor --set-aside FILE` moves what cannot be read into that file"
        )


def quoted(value: object) -> str:
    """A caller's value, short enough for a message."""
    try:
        return f"{value!r:.120}"
    except ValueError:
        # Python refuses to write out an int of thousands of digits.
        return f"a huge {type(value).__name__}"
