"""The `ebbtide` command."""

import sys


def main() -> None:
    """The hook runs before every prompt, so it goes past click and the other commands."""
    if sys.argv[1:2] == ["hook"]:
        from ebbtide.integrations.hooks import process

        process.main(sys.argv[2:])
    try:
        from ebbtide.cli import _app

        return _app.main()
    except MemoryError as error:
        notes = getattr(error, "__notes__", ())
    # Only here has the traceback let go of what filled the memory.
    sys.exit(". ".join([f"ebbtide: out of memory{_memory_limit()}", *notes]))


def _memory_limit() -> str:
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    least = min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)
    return "" if least is None else f", at this process's limit of {least >> 20:,} MiB"
