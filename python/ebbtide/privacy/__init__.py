"""Keeps secrets and off-the-record text out of storage."""

from ebbtide.privacy.scanner import NeverRecordVerdict, scan_never_record

__all__ = ["NeverRecordVerdict", "scan_never_record"]
