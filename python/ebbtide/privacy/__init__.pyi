from . import never_record as never_record
from .never_record import NeverRecordMixin as NeverRecordMixin
from .scanner import (
    NeverRecordVerdict as NeverRecordVerdict,
    Redaction as Redaction,
    redact as redact,
    scan_never_record as scan_never_record,
)
