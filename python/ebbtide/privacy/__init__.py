"""Keeps secrets and off-the-record text out of storage."""

from ebbtide.privacy._scanner import NeverRecordVerdict, Redaction, redact, scan_never_record
from ebbtide.privacy.never_record import NeverRecordMixin

__all__ = ["NeverRecordMixin", "NeverRecordVerdict", "Redaction", "redact", "scan_never_record"]
