"""Keeps secrets and off-the-record text out of storage."""

from ebbtide.privacy.never_record import NeverRecordMixin
from ebbtide.privacy.scanner import NeverRecordVerdict, scan_never_record

__all__ = ["NeverRecordMixin", "NeverRecordVerdict", "scan_never_record"]
