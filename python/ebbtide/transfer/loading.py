"""Runs an import: checks the file, sends it in bounded batches, and counts the outcomes."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from ebbtide.exceptions import (
    InvalidType,
    InvalidValue,
    ModelException,
    UnreadableFile,
    UnsupportedFormat,
)
from ebbtide.privacy.firewall import Refusal
from ebbtide.store.table import run_together
from ebbtide.transfer import files
from ebbtide.transfer._native import NativeReader
from ebbtide.transfer.exporting import Progress
from ebbtide.transfer.files import FORMAT, File, Line, Spool, spool
from ebbtide.transfer.report import BadLine, ImportReport
from ebbtide.transfer.target import Dropped, Target, Work

Numbered = tuple[int, str | None]

_VERSIONS = {"ebbtide_export": FORMAT, "popoto_export": 1}


def is_header(line: Line) -> bool:
    return not _VERSIONS.keys().isdisjoint(line)


@contextmanager
def surveyed(file: File) -> Iterator[tuple[Iterator[Numbered], set[int]]]:
    """The file's lines, and the number of each header whose export has had lines added.

    It raises if the file cannot be read to its end, or has an export in an unknown version.
    """
    # An error's traceback would keep the file open, or a caller's file wrapped.
    with closing(files.read_lines(file)) as lines, spool() as kept:
        if files.is_regular(file):
            extended = _extended(lines)
            with closing(files.read_lines(file)) as again:
                yield again, extended
        else:
            extended = _extended(_keeping(lines, kept))
            yield kept.replay(), extended


def _keeping(lines: Iterable[Numbered], kept: Spool) -> Iterator[Numbered]:
    for line in lines:
        kept.keep(line)
        yield line


def _extended(lines: Iterable[Numbered]) -> set[int]:
    found: dict[int, int] = {}
    stated: dict[int, float] = {}
    header = 0
    for number, text in lines:
        try:
            line = files.parse(text)
        except ValueError:
            # The import reports it.
            line = {}
        if is_header(line):
            _check_version(line)
            found[header := number] = 0
        elif not header:
            break
        elif isinstance(end := line.get("end"), int | float):
            stated[header] = end
        elif line and "model" not in line:
            found[header] += 1
    return {header for header, end in stated.items() if found[header] > end}


def _check_version(header: Line) -> None:
    for key, known in _VERSIONS.items():
        if (version := header.get(key, known)) != known:
            raise UnsupportedFormat(
                f"the file has {key} {version!r:.20}, and this ebbtide reads only {known}"
            )


BATCH_LINES, _BATCH_CHARACTERS = 200, 1 << 20
# How many characters each one of a dense line counts as.
_DENSITY = 16
_MOST_PROBLEMS, _MOST_CAUSE = 100, 300
# A huge number is a plain ValueError to the JSON parser.
_BAD_INPUT = (ValueError, InvalidType, ModelException)


def load(file: File, target: Target, progress: Progress | None = None) -> ImportReport:
    """A file that is no export raises. A bad line is reported, and the others are stored."""
    with surveyed(file) as (lines, extended):
        loader = _Loader(target, progress, extended)
        _read_header(loader, lines, files.name_of(file))
        for number, text in lines:
            loader.take(number, text)
    loader.finish()
    return loader.report


def _read_header(loader: "_Loader", lines: Iterator[Numbered], name: str) -> None:
    if (first := next(lines, None)) is None:
        raise UnreadableFile(f"{name}: the file is empty")
    try:
        if not is_header(line := files.parse(first[1])):
            raise InvalidValue(
                "not the header of an ebbtide or Popoto export; `ingest` takes messages and notes"
            )
        loader.begin(first[0], line)
    except _BAD_INPUT as error:
        raise UnreadableFile(f"{name}: line {first[0]}: {error}") from None


class _Loader:
    def __init__(self, target: Target, progress: Progress | None, extended: set[int]) -> None:
        self.report = ImportReport()
        self._target, self._progress, self._extended = target, progress, extended
        self._header: Line = {}
        self._native: NativeReader | None = None
        self._batches: dict[object, list[tuple[int, Work]]] = {}
        self._queued = self._characters = 0
        self._last_number = self._counted_before = 0

    def begin(self, number: int, line: Line) -> None:
        """Takes a header. Exports may be joined end to end."""
        self._header, self._native = {}, None
        is_ours = "popoto_export" not in line
        self._target.accept(line, is_restore=is_ours and number not in self._extended)
        if is_ours:
            self._native = NativeReader(line, self._target, self.report)
        self._header, self._last_number, self._counted_before = line, number, self._counted()

    def take(self, number: int, text: str | None) -> None:
        line = work = None
        with self._judging(number):
            line = files.parse(text)
        # Batches are sent outside of that, since their failure is no fault of this line.
        if line is not None and is_header(line):
            self.finish()
            with self._judging(number):
                self.begin(number, line)
        elif line is not None:
            if self._native and "model" in line:
                self._send()
            with self._judging(number):
                work = self._convert(line)
        self._last_number = number
        if work:
            self._queue(number, work, len(text or ""))

    @contextmanager
    def _judging(self, number: int) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._drop(refusal.reason, f"line {number} was dropped by the firewall")
        except Dropped as dropped:
            self._drop(dropped.reason, dropped.note)
        except _BAD_INPUT as error:
            self._fail(number, str(error))
        except RecursionError:
            self._fail(number, "the line is nested too deeply")

    def _convert(self, line: Line) -> Work | None:
        if self._native:
            return self._native.read(line)
        if not self._header:
            raise InvalidValue("the header above this line was refused")
        return self._target.from_popoto(self._header, line)

    def finish(self) -> None:
        self._send()
        if not self._header:
            return
        expected = self._native.expected if self._native else self._header.get("matched_count")
        found = self._counted() - self._counted_before
        if self._native and expected is None:
            self._fail(self._last_number + 1, "the file is cut short: its last line is missing")
        elif isinstance(expected, int | float) and found < expected < 2**53:
            missing = f"{expected - found:,.0f} of the export's {expected:,.0f} lines are missing"
            self._fail(self._last_number + 1, missing)

    def _counted(self) -> int:
        report = self.report
        kept = report.stored + report.state + report.duplicates
        return kept + report.failed + sum(report.dropped.values())

    def _queue(self, number: int, work: Work, characters: int) -> None:
        characters *= _DENSITY if work.is_dense else 1
        if self._characters + characters > _BATCH_CHARACTERS:
            self._send()
        # Events cannot be taken back, so they go apart. Records come first in a file and here.
        batch = work.steps[0].table.keys.keys, work.is_event
        self._batches.setdefault(batch, []).append((number, work))
        self._queued, self._characters = self._queued + 1, self._characters + characters
        if self._queued >= BATCH_LINES:
            self._send()

    def _send(self) -> None:
        batches, self._batches = self._batches, {}
        for batch in batches.values():
            while batch:
                batch = self._run(batch)
        if self._progress:
            self._progress(self._queued)
        self._queued = self._characters = 0

    def _run(self, batch: list[tuple[int, Work]]) -> list[tuple[int, Work]]:
        """Returns the lines that the server has left for another script."""
        results, at, later = run_together([s for _, work in batch for s in work.steps]), 0, []
        for number, work in batch:
            if results[at] == "later":
                later.append((number, work))
            else:
                self._count(number, work, results[at])
            at += len(work.steps)
        return later

    def _count(self, number: int, work: Work, outcome: str) -> None:
        if outcome == "known":
            self.report.duplicates += 1
        elif outcome != "added":
            self._drop(outcome, None)
        elif work.is_record:
            self.report.stored += 1
            self.report.redacted += work.redacted
            if work.redacted:
                self._note(f"line {number} was changed by the firewall")
        else:
            self.report.state += 1

    def _drop(self, reason: str, note: str | None) -> None:
        report = self.report
        report.dropped[reason] = report.dropped.get(reason, 0) + 1
        if note:
            self._note(note)

    def _note(self, note: str) -> None:
        if note not in self.report.notes and len(self.report.notes) < _MOST_PROBLEMS:
            self.report.notes.append(note)

    def _fail(self, number: int, cause: str) -> None:
        self.report.failed += 1
        if len(self.report.problems) < _MOST_PROBLEMS:
            self.report.problems.append(BadLine(number, cause[:_MOST_CAUSE]))
