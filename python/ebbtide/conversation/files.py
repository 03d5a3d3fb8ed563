"""Reads the files, folders and archives that a person names, and says what it left out."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from ebbtide import _checks, _files
from ebbtide.conversation import formats, walking
from ebbtide.conversation.archives import Archive
from ebbtide.conversation.contents import Containers, Content, Document, File
from ebbtide.conversation.source import Source, as_thread
from ebbtide.conversation.times import DATE_ORDERS, DateOrder
from ebbtide.exceptions import UnreadableFile

_MOST_OWNERS_SHOWN = 20


@dataclass(slots=True)
class Findings:
    """`skipped` has a name and a reason for each file or line that was left out."""

    files: list[File] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    containers: Containers = field(default_factory=Containers)

    def owners(self) -> Counter[str]:
        """The people whose banks the files hold, with how many items each has."""
        owners = (_owner(content) for file in self.files for content in file.contents)
        return Counter(filter(None, owners))

    def owners_in_words(self) -> str:
        names = [repr(name) for name, _ in self.owners().most_common()]
        more = len(names) - _MOST_OWNERS_SHOWN
        return ", ".join(names[:_MOST_OWNERS_SHOWN]) + f" and {more:,} more" * (more > 0)

    def of(self, user_id: str | None) -> "Findings":
        """Without what is anyone else's. Several people never share a bank unasked."""
        owners = self.owners()
        if user_id is None and len(owners) <= 1:
            return self
        if user_id not in owners:
            whose = self.owners_in_words()
            raise UnreadableFile(
                f"these are the memories of {len(owners):,} people ({whose}): "
                "choose one with --user-id (user_id in Python)"
                if user_id is None
                else f"nothing here has the user id {user_id!r}" + f", only {whose}" * bool(owners)
            )
        files = [
            replace(file, contents=[it for it in file.contents if _owner(it) in (None, user_id)])
            for file in self.files
        ]
        others = [f"user {name!r}: another was chosen" for name in owners if name != user_id]
        return Findings(
            [file for file in files if file.contents], self.skipped + others, self.containers
        )


def _owner(content: Content) -> str | None:
    return None if isinstance(content, Document) else content.owner


def read_files(
    paths: Sequence[str | os.PathLike[str]],
    date_order: DateOrder | None = None,
    progress: Callable[[int], object] | None = None,
) -> Findings:
    """All that they hold, checked. "-" is standard input, and `progress` hears of each file.

    `UnreadableFile` names the file, the place and the cause. It is raised for a broken file that
    was named, and for any other only if nothing at all can be read.
    """
    if date_order is not None:
        _checks.choice(date_order, "date_order", DATE_ORDERS)
    reading = _Reading(date_order, progress)
    for name in [_checks.path(path, "the file's name") for path in paths]:
        with reading.attempt(name, is_named=True):
            if name != "-" and os.path.isdir(name):
                reading.add_folder(name)
            else:
                reading.add_file(name)
    if not reading.found.files and (refusals := reading.broken or reading.unknown):
        more = len(reading.found.skipped) - 1
        raise UnreadableFile(refusals[0] + f" ({more:,} more cannot be read)" * (more > 0))
    return reading.found


class _Reading:
    def __init__(
        self, date_order: DateOrder | None, progress: Callable[[int], object] | None
    ) -> None:
        self.found = Findings()
        self.broken: list[str] = []
        self.unknown: list[str] = []
        self._date_order, self._progress = date_order, progress
        self._disk = walking.Disk()
        self._paths: set[str] = set()

    @contextmanager
    def attempt(self, name: str, *, is_named: bool = False) -> Iterator[None]:
        """Goes around one file, so that it cannot stop the others unless it should."""
        try:
            with _files.reading(name):
                yield
        except UnreadableFile as error:
            if is_named:
                raise
            self.found.skipped.append(str(error))
            self.broken.append(str(error))

    def add_folder(self, folder: str) -> None:
        skip = self._skipping(folder)
        self.found.containers.folders.append(os.path.realpath(folder))
        if not (names := walking.in_folder(folder, skip)):
            self.found.skipped.append(f"{folder}: it holds no file")
        for name in walking.chosen(names, skip):
            with self.attempt(path := os.path.join(folder, name)):
                self.found.containers.members.append(as_thread(os.path.realpath(path)))
                self.add_file(path)

    def add_file(self, name: str) -> None:
        source = self._disk.open(name)
        if source.suffix == ".zip":
            self._add_archive(source)
        elif walking.is_of_another_type(source.suffix):
            self._refuse(name, f"cannot read {source.suffix} files")
        else:
            self._add(source)

    def _add_archive(self, source: Source) -> None:
        with ExitStack() as stack:
            archive = Archive(source, stack, walking.is_wanted)
            if source.path:
                self.found.containers.zips.append(source.path)
                self.found.containers.members.extend(map(archive.path_of, archive.names))
            if not archive.names:
                self.found.skipped.append(f"{source.name}: it holds no file")
            for name in walking.chosen(archive.names, self._skipping(source.name)):
                with self.attempt((member := archive.member(name)).name):
                    self._add(member)

    def _add(self, source: Source) -> None:
        # A link, or a second mention, leads to the same file.
        if source.path in self._paths:
            return
        source.date_order = self._date_order
        contents = formats.read(source)
        if source.path:
            self._paths.add(source.path)
        if contents:
            self.found.files.append(File(source.path, source.modified, contents))
        name = "standard input" if source.name == "-" else source.name
        if contents is None:
            self._refuse(name, source.skipped[-1])
        else:
            reasons = source.skipped or ([] if contents else ["it holds no dialogue"])
            self.found.skipped += [f"{name}: {reason}" for reason in reasons]
        if self._progress:
            self._progress(1)

    def _skipping(self, folder: str) -> walking.Skip:
        return lambda name, reason: self._refuse(os.path.join(folder, name), reason)

    def _refuse(self, name: str, reason: str) -> None:
        self.found.skipped.append(f"{name}: {reason}")
        self.unknown.append(self.found.skipped[-1])
