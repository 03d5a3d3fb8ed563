from datetime import UTC, datetime

import pytest

from ebbtide.conversation.times import read_time
from ebbtide.exceptions import InvalidValue

MOMENT = datetime(2023, 5, 8, 13, 56, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "value",
    [
        "2023-05-08T13:56:00",
        " 2023-05-08 15:56+02:00 ",
        "2023-05-08 13:56:00 UTC",
        "2023/05/08 13:56",
        "2023/05/08 (Mon) 13:56",
        "1:56 pm on 8 May, 2023",
        "May 8th, 2023 at 1:56\u202fPM",
        "08-May-23 13:56",
        "Mon, 08 May 2023 09:56:00 EDT",
        "Mon May 08 2023 15:56:00 GMT+0200 (Central European Summer Time)",
        "20230508135600",
        MOMENT,
        int(MOMENT) * 1000,
        int(MOMENT) * 10**6,
        int(MOMENT) * 10**9,
        str(int(MOMENT) * 1000),
    ],
)
def test_spellings_of_one_moment(value):
    assert read_time(value) == MOMENT


@pytest.mark.parametrize("value", ["25/03/2024", "3/25/2024", "25.03.2024", "3/25/24", 20240325])
def test_digits_with_one_reading(value):
    assert read_time(value) == datetime(2024, 3, 25, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("01/02/2024", "'01/02/2024' is ambiguous: it could be 2024-01-02 or 2024-02-01"),
        ("1.2.2024 09:30", "ambiguous"),
        ("25/03/24", "ambiguous"),
        ("8 May 2023 10:00 IST", "zone, IST"),
        ("8 May", "lacks"),
        ("May 2023", "lacks"),
        ("2023", "lacks"),
        ("13:56", "lacks"),
        ("yesterday", "not a date"),
        ("2023-02-30", "not a date"),
        ("2023-13-01", "not a date"),
        ("8 May 2023 10:00 +9900", "not a date"),
        (45352.5, "spreadsheet"),
        (float("nan"), "finite"),
        (1e30, "outside"),
    ],
)
def test_a_doubtful_time_is_refused(value, cause):
    with pytest.raises(InvalidValue, match=cause):
        read_time(value)
