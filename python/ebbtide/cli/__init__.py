"""The `ebbtide` command."""

import sys


def main() -> None:
    """The hook runs before every prompt, so it goes past click and the other commands."""
    if sys.argv[1:2] == ["hook"]:
        from ebbtide.integrations._claude_code import process

        process.main(sys.argv[2:])
    from ebbtide.cli import _app

    _app.main()
