"""Keeps secrets and off-the-record text out of storage."""

import lazy_loader

# A name's module is imported on first use. __init__.pyi says where each one is.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = ["NeverRecordMixin", "NeverRecordVerdict", "Redaction", "redact", "scan_never_record"]
