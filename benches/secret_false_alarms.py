"""Counts the lines of Python's standard library that the secret scanner blocks.

The library holds no live secret, so each is a false alarm, or a test's made-up key or digest.
"""

import argparse
import platform
import sysconfig
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ebbtide.privacy import scan_never_record

LIBRARY = Path(sysconfig.get_path("stdlib"))
TEST_FOLDERS = {"test", "tests", "idle_test"}


def sources() -> Iterator[Path]:
    for path in sorted(LIBRARY.rglob("*.py")):
        if "site-packages" not in path.relative_to(LIBRARY).parts:
            yield path.relative_to(LIBRARY)


def report(title: str, paths: list[Path], show: bool) -> None:
    total = 0
    blocked: Counter[str | None] = Counter()
    for path in paths:
        # A few files test other encodings.
        lines = (LIBRARY / path).read_text("utf-8", errors="replace").splitlines()
        total += len(lines)
        for number, line in enumerate(lines, start=1):
            if verdict := scan_never_record(line):
                blocked[verdict.detector] += 1
                if show:
                    print(f"{verdict.detector} {path}:{number}: {line.strip()[:120]}")
    share = blocked.total() / total
    print(f"{title}: {blocked.total()} of {total:,} lines ({share:.4%}) {dict(blocked)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print each blocked line")
    show = parser.parse_args().show
    paths = list(sources())
    print(f"Python {platform.python_version()}")
    report("with tests", paths, show)
    report("without tests", [p for p in paths if TEST_FOLDERS.isdisjoint(p.parts)], show=False)


if __name__ == "__main__":
    main()
