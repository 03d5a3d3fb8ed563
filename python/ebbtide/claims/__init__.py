"""Journal entries, their classes, and the bank entries that make them recallable."""

from ebbtide.claims.entries import JournalEntry
from ebbtide.claims.erasure import erase_entry

JournalEntry._erase = erase_entry
