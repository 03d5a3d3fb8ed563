import random

import pytest

from ebbtide.conversation import Chunk, chunk_text
from ebbtide.exceptions import InvalidType, InvalidValue, LimitExceeded


def test_a_chunk_is_a_slice_by_characters():
    assert chunk_text(" é 数\n😀  d ", turn_id="t", window=3, overlap=1) == [
        Chunk("é 数\n😀", "t", 0, 1, 6),
        Chunk("😀  d", "t", 1, 5, 9),
    ]


@pytest.mark.parametrize(("words", "chunks"), [(0, 0), (1, 1), (64, 1), (65, 2), (512, 9)])
def test_chunking_stops_at_the_window_that_reaches_the_end(words, chunks):
    assert len(chunk_text(" " + "neutral " * words)) == chunks


def test_chunks_equal_plain_windows():
    draw = random.Random(2)
    for _ in range(300):
        words = [f"w{n}" for n in range(draw.randint(1, 80))]
        window = draw.randint(1, 20)
        overlap = draw.randrange(window)
        starts = range(0, max(len(words) - overlap, 1), window - overlap)
        text = "".join(word + draw.choice([" ", "\r\n", "\u3000"]) for word in words)
        chunks = chunk_text(text, window=window, overlap=overlap)
        assert [c.text.split() for c in chunks] == [words[at : at + window] for at in starts]


def test_text_without_spaces_is_cut_with_an_overlap():
    spans = [(chunk.start, chunk.end) for chunk in chunk_text("数" * 4500)]
    assert spans == [(0, 2000), (1900, 3900), (3800, 4500)]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"window": 0}, InvalidValue),
        ({"window": 8}, InvalidValue),
        ({"overlap": -1}, InvalidValue),
        ({"overlap": 10**30}, InvalidValue),
        ({"window": 1.5}, InvalidType),
        ({"text": "\ud800"}, InvalidValue),
        ({"text": None}, InvalidType),
        ({"text": "x" * (11 << 20)}, LimitExceeded),
    ],
)
def test_bad_arguments(arguments, error):
    with pytest.raises(error):
        chunk_text(**{"text": "a b"} | arguments)
