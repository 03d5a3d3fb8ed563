"""A scan on the server leaves closed records unread where that pays, and gives the same answer."""

import pytest

import ebbtide
from ebbtide import ConfidenceField, Defaults, SupersessionProtocol
from ebbtide.store.table import Step
from tests.engines.world import Note

SCOPES = {"filtered": {"group__isnull": True}, "whole table": {}}
each_scope = pytest.mark.parametrize("terms", SCOPES.values(), ids=SCOPES)


class Calls:
    """Counts the rows that scans read. `meanwhile` runs once, after the next call of a scan."""

    def __init__(self, monkeypatch):
        self.rows, self.meanwhile, timed = 0, None, Step.timed

        def counted(step):
            now, reply = timed(step)
            if step.operation in ("read.scan", "read.closed"):
                self.rows += reply.get("read", 0)
                work, self.meanwhile = self.meanwhile, None
                if work:
                    work()
            return now, reply

        monkeypatch.setattr(Step, "timed", counted)

    def top(self, terms, ratio=2.5, n=10_000, as_of=None):
        """No index has this base, so the server must scan."""
        self.rows, query = 0, Note.query.filter(agent="a", **terms)
        with Defaults.override(VALIDITY_GATE_PRETRIM_MAX_RATIO=ratio):
            found = query.top_by_decay(n=n, base_score_field="votes", as_of=as_of)
        return [note.votes for note in found]


@pytest.fixture
def calls(clock, monkeypatch):
    monkeypatch.setenv("EBBTIDE_ENGINE", "server")
    return Calls(monkeypatch)


def fill(count, clock, closed, **values):
    """The notes rank by their number, highest first. A second later, the `closed` ones end."""
    notes = [Note(agent="a", name=f"{n:04}", votes=n, **values) for n in range(count)]
    with ebbtide.batch() as pipeline:
        for note in notes:
            note.save(pipeline)
        pipeline.execute()
        clock.advance(1)
        for number in closed:
            SupersessionProtocol.invalidate(notes[number], pipeline=pipeline)
        pipeline.execute()
    return notes


def test_thousands_of_closed_records_are_never_read(store, clock, calls):
    before = clock()
    fill(4200, clock, closed=[n for n in range(4200) if n % 4])
    for terms in SCOPES.values():
        assert calls.top(terms) == list(range(4196, -1, -4))
        assert calls.rows == 1050
        assert calls.top(terms, ratio=0) == list(range(4196, -1, -4))
        assert calls.rows >= 4200
        assert calls.top(terms, n=3, as_of=before) == [4199, 4198, 4197]


@each_scope
def test_records_that_end_later_are_scanned(any_store, clock, calls, terms):
    notes = fill(30, clock, closed=range(10))
    as_of = clock()
    clock.advance(5)
    for note in notes[10:20]:
        SupersessionProtocol.invalidate(note)
    assert calls.top(terms, as_of=as_of) == list(range(29, 9, -1))
    assert calls.rows == 20


@pytest.mark.parametrize(("ratio", "rows"), [(4, 1), (3.9, 2), (0, 2), (-1, 2)])
def test_the_ratio_picks_the_strategy(store, clock, calls, ratio, rows):
    fill(9, clock, closed=range(1, 9))
    assert calls.top({"name__in": ["0000", "0001"]}, ratio) == [0]
    assert calls.rows == rows


@pytest.mark.parametrize(("closed", "ratio", "rows"), [(2, 1, 14), (1, 1, 17), (8, 0.4, 17)])
def test_a_whole_table_pretrims_if_enough_is_closed(store, clock, calls, closed, ratio, rows):
    """Without pre-trim, the hash's empty field is read too."""
    fill(16, clock, closed=range(closed))
    assert calls.top({}, ratio) == list(range(15, closed - 1, -1))
    assert calls.rows == rows


@each_scope
def test_writes_between_calls_lose_no_record_and_let_no_closed_one_in(store, clock, calls, terms):
    started = clock()
    notes = fill(1400, clock, closed=range(200))

    def meanwhile():
        # These are last in the index, and evidence moves one to its start.
        ConfidenceField.update_confidence(notes[1399], "confidence", 0.5)
        SupersessionProtocol.invalidate(notes[1398], at=started + 0.5)
        notes[0].delete()
        Note.create(agent="a", name="0000", votes=0, validity=started)

    calls.meanwhile = meanwhile
    assert set(calls.top(terms)) - {0} == set(range(200, 1400)) - {1398}
    assert calls.meanwhile is None
    assert 0 in calls.top(terms)


@each_scope
def test_large_rows_cut_a_chunk_short(store, clock, calls, monkeypatch, terms):
    fill(16, clock, closed=range(2), text="tide " * 150_000)
    sizes, timed = [], Step.timed

    def measured(step):
        before, result = calls.rows, timed(step)
        sizes.append(calls.rows - before)
        return result

    monkeypatch.setattr(Step, "timed", measured)
    assert calls.top(terms) == list(range(15, 1, -1))
    assert max(sizes) == 2
    # They are too much for the walk's one reply, too.
    calls.rows = 0
    assert len(Note.query.filter(agent="a", **terms).top_by_decay(n=14)) == calls.rows == 14
