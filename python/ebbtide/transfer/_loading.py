"""Runs an import: reads the lines, sends them in bounded batches, and counts what came of each."""

from collections.abc import Iterator
from contextlib import closing

from ebbtide.exceptions import (
    InvalidType,
    InvalidValue,
    ModelException,
    UnreadableFile,
    UnsupportedFormat,
)
from ebbtide.store._table import run_together
from ebbtide.transfer import _files
from ebbtide.transfer._exporting import Progress
from ebbtide.transfer._files import File, Line
from ebbtide.transfer._native import NativeReader
from ebbtide.transfer._report import BadLine, ImportReport
from ebbtide.transfer._spelling import FORMAT
from ebbtide.transfer._target import Dropped, Target, Work

BATCH_LINES, _BATCH_CHARACTERS = 200, 2 << 20
_MOST_PROBLEMS, _MOST_CAUSE = 100, 300
_POPOTO_FORMAT = 1
# A huge number is a plain ValueError to the JSON parser.
_BAD_INPUT = (ValueError, InvalidType, ModelException)


def load(file: File, target: Target, progress: Progress | None = None) -> ImportReport:
    """A file that is no export raises. A bad line is reported, and the others are stored."""
    loader = _Loader(target, progress)
    # An error's traceback would keep the file open, or a caller's file wrapped.
    with closing(_files.read_lines(file)) as lines:
        _read_header(loader, lines, _files.name_of(file))
        for number, text in lines:
            loader.take(number, text)
    loader.finish()
    return loader.report


def _read_header(loader: "_Loader", lines: Iterator[tuple[int, str | None]], name: str) -> None:
    if (first := next(lines, None)) is None:
        raise UnreadableFile(f"{name}: the file is empty")
    try:
        if not loader.begin(first[0], _files.parse(first[1])):
            raise InvalidValue(
                "not the header of an ebbtide or Popoto export; `ingest` takes messages and notes"
            )
    except _BAD_INPUT as error:
        raise UnreadableFile(f"{name}: line {first[0]}: {error}") from None


def _check_version(header: Line, key: str, known: int) -> None:
    if (version := header[key]) != known:
        raise UnsupportedFormat(
            f"the file has {key} {version!r:.20}, and this version of ebbtide reads only {known}"
        )


class _Loader:
    def __init__(self, target: Target, progress: Progress | None) -> None:
        self.report = ImportReport()
        self._target, self._progress = target, progress
        self._header: Line = {}
        self._native: NativeReader | None = None
        self._batches: dict[object, list[Work]] = {}
        self._queued = self._characters = 0
        self._last_number = self._counted_before = 0

    def begin(self, number: int, line: Line) -> bool:
        """Takes a header, if the line is one. Exports may be joined end to end."""
        if "ebbtide_export" not in line and "popoto_export" not in line:
            return False
        self.finish()
        self._header, self._native = {}, None
        if "popoto_export" in line:
            _check_version(line, "popoto_export", _POPOTO_FORMAT)
            self._target.accept(line)
        else:
            _check_version(line, "ebbtide_export", FORMAT)
            self._native = NativeReader(line, self._target, self.report)
        self._header, self._last_number, self._counted_before = line, number, self._counted()
        return True

    def take(self, number: int, text: str | None) -> None:
        try:
            if not self.begin(number, line := _files.parse(text)):
                self._queue(self._convert(line), len(text or ""))
        except Dropped as dropped:
            self._drop(dropped.reason, dropped.note)
        except _BAD_INPUT as error:
            self._fail(number, str(error))
        except RecursionError:
            self._fail(number, "the line is nested too deeply")
        self._last_number = number
        if self._queued >= BATCH_LINES or self._characters >= _BATCH_CHARACTERS:
            self._send()

    def _convert(self, line: Line) -> Work | None:
        if self._native:
            if "model" in line:
                self._send()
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

    def _queue(self, work: Work | None, characters: int) -> None:
        if work is None:
            return
        first = work.steps[0]
        # Events cannot be taken back, so they go apart. Records come first in a file and here.
        batch = first.table.keys.keys, first.args.get("kind") == "event"
        self._batches.setdefault(batch, []).append(work)
        self._queued, self._characters = self._queued + 1, self._characters + characters

    def _send(self) -> None:
        batches, self._batches = self._batches, {}
        for batch in batches.values():
            results, at = run_together([step for work in batch for step in work.steps]), 0
            for work in batch:
                self._count(work, results[at].decode())
                at += len(work.steps)
        if self._progress:
            self._progress(self._queued)
        self._queued = self._characters = 0

    def _count(self, work: Work, outcome: str) -> None:
        if outcome == "known":
            self.report.duplicates += 1
        elif outcome != "added":
            self._drop(outcome, None)
        elif work.steps[0].operation == "write.import_record":
            self.report.stored += 1
            self.report.redacted += work.redacted
        else:
            self.report.state += 1

    def _drop(self, reason: str, note: str | None) -> None:
        report = self.report
        report.dropped[reason] = report.dropped.get(reason, 0) + 1
        if note and note not in report.notes and len(report.notes) < _MOST_PROBLEMS:
            report.notes.append(note)

    def _fail(self, number: int, cause: str) -> None:
        self.report.failed += 1
        if len(self.report.problems) < _MOST_PROBLEMS:
            self.report.problems.append(BadLine(number, cause[:_MOST_CAUSE]))
