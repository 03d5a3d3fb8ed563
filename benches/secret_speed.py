"""Times the secret scanner on prose, and on 1 MiB of each pattern that could slow it down.

The exit code is 1 if the time for a pattern grows faster than its length.
"""

import sys
import time
from collections.abc import Callable
from pydoc_data.topics import topics

from ebbtide.privacy.scanner import redact, scan_never_record

PAGE = 4096
LARGEST = 1 << 20
# Ten times the text takes about ten times as long.
MOST_RATIO = 25
PATTERNS = [
    *[
        "a",
        "1",
        "1 ",
        "-",
        " ",
        "\u200b",
        "sk-",
        "-eyJ",
        "SG. ",
        "pwd=",
        "pwd=a(",
        'pwd="',
        "://a:",
    ],
    *["key ", "mysql -p", "-----BEGIN ", "putty-user-key-file", "no record "],
    *["dont save ", "password is ", "login a1 / ", 'f("a", ', "<private>", "pin | a | b\n"],
]


def seconds(function: Callable[[str], object], texts: list[str]) -> float:
    start = time.process_time()
    for text in texts:
        function(text)
    return (time.process_time() - start) / len(texts)


def main() -> bool:
    manual = " ".join(" ".join(topics.values()).split())
    pages = [manual[at : at + PAGE] for at in range(0, len(manual) - PAGE, PAGE)]
    best = min(seconds(scan_never_record, pages) for _ in range(20))
    print(f"scan, 4 KB of Python's manual: {best * 1e6:.1f} µs")
    ratios = []
    for pattern in PATTERNS:
        count = LARGEST // len(pattern.encode())
        tenth, whole = (seconds(redact, [pattern * times]) for times in (count // 10, count))
        print(f"redact, {pattern!a} repeated: a tenth {tenth:.4f} s, 1 MiB {whole:.3f} s")
        ratios.append(whole / max(tenth, 0.001))
    return max(ratios) > MOST_RATIO


if __name__ == "__main__":
    sys.exit(main())
