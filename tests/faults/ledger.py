"""The log that a fault run's processes share, and the checker that judges it.

An item is an entry or a counter with one writer, who takes it through versions 1, 2, ... and may
then delete it. The log has each attempt, its outcome, and what each read saw. Appends to one file
are ordered as they happened, so the checker knows which versions each read was allowed to see.
"""

import json
import os
from collections import Counter, defaultdict

GONE = 1000


class Ledger:
    def __init__(self, path):
        self.path = path
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def note(self, *event):
        # The newline comes first, so that a line torn by a kill spoils no other.
        os.write(self._file, b"\n" + json.dumps(event).encode() + b";")

    def events(self):
        with self.path.open() as lines:
            yield from (
                json.loads(line.strip()[:-1]) for line in lines if line.endswith((";", ";\n"))
            )

    def close(self):
        os.close(self._file)


class Checker:
    """Replays a log. `violations` has a (kind, detail) for each broken promise.

    With `reads_commit`, a version that any read has seen must also stay. That holds on one server,
    but a primary shows writes that its replicas lack.
    """

    def __init__(self, events, *, reads_commit=True):
        self.violations, self.counts = [], Counter()
        self._reads_commit = reads_commit
        # For each bank and item: the version that it must have reached, and the most it can have.
        self._least, self._most = defaultdict(dict), defaultdict(dict)
        self._last = {}
        # For each bank: what an audit saw, for as long as nobody has written since.
        self._audited = {}
        self._looking, self._backup, self._is_rewinding = {}, None, False
        for kind, *details in events:
            self.counts[kind] += 1
            getattr(self, f"_on_{kind}")(*details)

    def kinds(self):
        return {kind for kind, _ in self.violations}

    def summary(self):
        """The figures that docs/reliability.md gives."""
        counts = self.counts
        return {
            "Faults injected": counts["fault"],
            "Clients killed": counts["kill: writer"] + counts["kill: reader"],
            "of them inside a write call": counts["try"]
            - sum(counts[outcome] for outcome in ("ack", "refused", "uncertain")),
            "Servers killed": counts["kill: server"],
            "Writes acknowledged": counts["ack"],
            "Writes refused": counts["refused"],
            "Writes in doubt": counts["uncertain"],
            "Reads judged": counts["judged"],
            "of them compared at rest": counts["compared"],
            "Violations": len(self.violations),
        }

    def _on_try(self, bank, item, version):
        self._most[bank][item] = version
        self._audited = {}
        if version != GONE:
            self._last[item] = version

    def _on_ack(self, bank, item, version):
        self._least[bank][item] = version

    def _on_refused(self, bank, item, previous):
        """The error promised that nothing was written."""
        self._most[bank][item] = previous

    def _on_uncertain(self, bank, item):
        """It may have applied, once. The writer leaves the item, so a second time would show."""

    def _on_look(self, reader, bank):
        if not self._is_rewinding:
            self._looking[reader] = dict(self._least[bank]), self._audited.get(bank)

    def _on_saw(self, reader, bank, is_warm, seen, found):
        if reader not in self._looking:
            return
        (least, audited), versions = self._looking.pop(reader), dict(seen)
        self.counts["judged"] += 1
        if len(versions) < len(seen):
            self._broken("twice", f"{reader} saw an item of {bank} more than once")
        self._judge_versions(reader, bank, is_warm, versions, least)
        if not is_warm:
            self._audited[bank] = versions, found
        elif audited and audited is self._audited.get(bank):
            self.counts["compared"] += 1
            if versions != audited[0] or found not in (None, audited[1]):
                self._broken("diverged", f"{reader} and a new client differ on {bank} at rest")

    def _judge_versions(self, reader, bank, is_warm, versions, least):
        most = self._most[bank]
        for item in versions.keys() | least.keys():
            floor, ceiling = least.get(item, 0), most.get(item, 0)
            version = versions.get(item, GONE if ceiling == GONE else 0)
            if ceiling == GONE and item in versions:
                ceiling = self._last[item]
            if floor <= version <= ceiling:
                if self._reads_commit and item in versions:
                    self._least[bank][item] = max(version, self._least[bank].get(item, 0))
                continue
            kind = "twice" if version > ceiling else "stale" if is_warm else "lost"
            self._broken(kind, f"{reader} saw {item} at {version}, not in {floor}..{ceiling}")

    def _on_backup(self):
        self._backup = [{b: dict(v) for b, v in of.items()} for of in (self._least, self._most)]

    def _on_rewinding(self):
        """A read that overlaps a flush or a restore may see either side, and is not judged."""
        self._looking, self._audited, self._is_rewinding = {}, {}, True

    def _on_rewound(self, to_backup):
        bounds = self._backup if to_backup else ({}, {})
        self._least, self._most = (defaultdict(dict, bound) for bound in bounds)
        self._is_rewinding = False

    def _on_fault(self, name):
        self.counts[f"fault: {name}"] += 1

    def _on_kill(self, victim):
        self.counts[f"kill: {victim}"] += 1

    def _on_broken(self, kind, detail):
        self._broken(kind, detail)

    def _broken(self, kind, detail):
        self.violations.append((kind, detail))
