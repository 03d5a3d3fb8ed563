"""The never-record thresholds: misses on made-up secrets, against false alarms on source code."""

import random
import string
import sysconfig
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ebbtide import _files
from ebbtide.constants import Defaults
from ebbtide.exceptions import UnreadableFile
from ebbtide.lab._tuning.trial import Evaluation, Job, Scenario
from ebbtide.privacy.scanner import scan_never_record

MISSES, ALARMS = "miss_rate", "false_alarms_per_100k_lines"
SCENARIO = Scenario("secrets", "secrets")

_EACH = 1000
_ALNUM = string.ascii_letters + string.digits
_ALPHABETS = (
    _ALNUM,
    _ALNUM + "-_",
    _ALNUM + "+/",
    string.ascii_uppercase + "234567",
    "0123456789abcdef",
)
_TOKEN_LENGTHS = (16, 20, 24, 32, 40, 48, 64)
_TOKEN_PLACES = ("{}", "Use {} for staging.", "I pasted it here: {}", 'connect("{}")')
_PASSWORD_PLACES = (
    "password={}",
    'DB_PASS="{}"',
    '{{"secret": "{}"}}',
    "redis://app:{}@db.internal",
)
_NOT_SOURCE = {"site-packages", "dist-packages", "node_modules", "test", "tests", "idle_test"}
_SUFFIXES = {
    ".py",
    ".js",
    ".ts",
    ".go",
    ".rs",
    ".java",
    ".c",
    ".h",
    ".cpp",
    ".cs",
    ".rb",
    ".lua",
    ".sh",
}


def made_up_secrets(random_state: int) -> dict[str, list[str]]:
    """The kinds that a threshold decides. A vendor's prefix is caught at any setting."""
    draw = random.Random(f"{random_state} secrets")

    def placed(places: tuple[str, ...], alphabet: str, length: int) -> str:
        return draw.choice(places).format("".join(draw.choices(alphabet, k=length)))

    return {
        "bare_tokens": [
            placed(_TOKEN_PLACES, draw.choice(_ALPHABETS), draw.choice(_TOKEN_LENGTHS))
            for _ in range(_EACH)
        ],
        "named_passwords": [
            placed(_PASSWORD_PLACES, _ALNUM, draw.randint(4, 20)) for _ in range(_EACH)
        ],
    }


def source_lines(folder: Path | None) -> Counter[str]:
    """How often each line occurs in the code under a folder, by default the standard library."""
    root, lines = folder or Path(sysconfig.get_path("stdlib")), Counter[str]()
    for path in root.rglob("*"):
        parts = path.relative_to(root).parts
        is_passed_over = any(part in _NOT_SOURCE or part.startswith(".") for part in parts)
        if path.suffix in _SUFFIXES and not is_passed_over and path.is_file():
            with _files.reading(path):
                lines.update(path.read_text("utf-8-sig", "replace").splitlines())
    if not lines:
        raise UnreadableFile(f"{root} holds no source files ({' '.join(sorted(_SUFFIXES))})")
    return lines


class Scanner:
    """The code is taken to hold no secret, so each blocked line counts as a false alarm."""

    def __init__(self, lines: Counter[str], random_state: int) -> None:
        self._lines, self._secrets = lines, made_up_secrets(random_state)

    def evaluate(self, jobs: list[Job]) -> Iterator[Evaluation]:
        for _, settings in jobs:
            with Defaults.override(**dict(settings)):
                alarms = sum(
                    count for line, count in self._lines.items() if scan_never_record(line)
                )
                missed = {
                    f"missed_{kind}": sum(not scan_never_record(text) for text in texts) / _EACH
                    for kind, texts in self._secrets.items()
                }
            rates = {
                MISSES: sum(missed.values()) / len(missed),
                ALARMS: alarms / self._lines.total() * 1e5,
            }
            yield Evaluation(rates | missed)
