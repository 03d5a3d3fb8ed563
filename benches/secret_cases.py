"""Prints the scanner's four error rates on files of labelled cases, by default the held-out one.

tests/privacy/cases has the format. A secret is missed if any marked value survives redaction.
"""

import argparse
from pathlib import Path

from ebbtide.privacy import redact
from tests.privacy.cases import ERRORS, HELD_OUT, load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=[HELD_OUT], metavar="FILE")
    parser.add_argument(
        "--show", action="store_true", help="print each error as it would be stored"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the random parts of the cases")
    args = parser.parse_args()
    cases = [case for path in args.files for case in load(path, args.seed)]
    for kind, error in ERRORS.items():
        if among := [case for case in cases if case.kind == kind]:
            wrong = [case for case in among if case.is_wrong()]
            print(f"{error}: {len(wrong)} of {len(among)} ({len(wrong) / len(among):.1%})")
            for case in wrong if args.show else ():
                print(f"    {redact(case.text).text!r} {case.secrets or ''}")


if __name__ == "__main__":
    main()
