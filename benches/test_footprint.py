"""The memory of one mirror, and of many under a budget."""

import pytest

import ebbtide
from benches import corpus, footprint
from benches.notes import Notes
from benches.timing import in_new_process

RECORDS, MOST_BYTES, MOST_FOR_A_BANK = 20_000, 600, 900
BANKS, ENTRIES = 1000, 1000
# A process keeps some of what loading used, so it grows by more than its mirrors count.
MOST_UNCOUNTED = 1.2


def fill(bank, threads):
    ebbtide.Memory(bank).ingest([message for thread in threads.values() for message in thread])


@pytest.fixture(scope="module")
def notes(store):
    Notes(ebbtide).grow(RECORDS)


@pytest.fixture
def judge(report):
    def within_the_limit(name, sizes, most=MOST_BYTES):
        counted, grown = (size / RECORDS for size in sizes)
        report(f"mirror bytes a record, {name}: {counted:.0f}; the process grew by {grown:.0f}")
        assert counted <= most
        assert grown <= counted * MOST_UNCOUNTED

    return within_the_limit


@pytest.mark.parametrize(
    "operations",
    [
        ("composite_score", "bm25_search"),
        ("assemble",),
        ("composite_score", "bm25_search", "assemble"),
    ],
    ids=" + ".join,
)
def test_a_model(notes, operations, judge):
    judge(" + ".join(operations), in_new_process(footprint.of_notes, *operations))


def test_a_bank(store, judge):
    for thread, messages in corpus.threads(RECORDS).items():
        ebbtide.Memory("chat").ingest(messages, thread=thread)
    judge("a bank", in_new_process(footprint.of_bank, "chat"), MOST_FOR_A_BANK)


def test_a_thousand_banks_in_a_tenth_of_their_size(store, report):
    for number in range(BANKS):
        fill(f"bank {number}", corpus.threads(ENTRIES, seed=number))
    budget = in_new_process(footprint.of_bank, "bank 0")[0] * BANKS // 10
    found = in_new_process(footprint.of_random_reads, BANKS, budget, 2000)
    report(
        f"{BANKS:,} banks under {budget / 1e6:.1f} MB: mirrors {found['counted'] / 1e6:.1f} MB at "
        f"most, the process grew by {found['grown'] / 1e6:.1f} MB, "
        f"p50 {found['p50'] * 1e3:.1f} ms, p99 {found['p99'] * 1e3:.1f} ms"
    )
    assert found["counted"] <= budget
    assert found["grown"] <= budget
