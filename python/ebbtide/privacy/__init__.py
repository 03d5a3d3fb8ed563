"""Keeps secrets and off-the-record text out of storage."""

from ebbtide.privacy.never_record import NeverRecordMixin
from ebbtide.privacy.scanner import NeverRecordVerdict, Redaction, redact, scan_never_record

__all__ = ["NeverRecordMixin", "NeverRecordVerdict", "Redaction", "redact", "scan_never_record"]
