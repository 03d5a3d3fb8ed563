"""The public names with their signatures, and what counts as breaking them."""

import dataclasses
import inspect
import json
from importlib import import_module
from pathlib import Path

import click

import ebbtide
from ebbtide.cli.app import app

PINNED = Path(__file__).with_name("surface.json")

_PRIVATE = ("ebbtide.cli", "ebbtide.models.mixin")
_PROTOCOLS = ("__iter__", "__aiter__", "__len__", "__enter__", "__call__")
_KINDS = dict(
    zip(inspect._ParameterKind, ("position", "either", "*", "keyword", "**"), strict=True)
)


def _modules():
    """Those that declare `__all__`."""
    root = Path(ebbtide.__file__).parent
    for path in sorted(root.rglob("*.py")):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        if "\n__all__ =" in path.read_text(encoding="utf-8") and not name.startswith(_PRIVATE):
            yield import_module(name.removesuffix(".__init__"))


def signature(function):
    """Each parameter as its kind, its name and any default."""
    found = []
    for one in inspect.signature(function).parameters.values():
        is_plain = isinstance(one.default, str | int | float | None)
        default = "" if one.default is one.empty else f" {one.default!r}" if is_plain else " ..."
        if not one.name.startswith("_"):
            found.append(f"{_KINDS[one.kind]} {one.name}{default}")
    return found


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("ebbtide")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    # The library makes its results, so their constructors may grow.
    protocols = _PROTOCOLS if dataclasses.is_dataclass(cls) else (*_PROTOCOLS, "__init__")
    for name in sorted(names):
        if not name.startswith("_") or name in protocols:
            member = inspect.getattr_static(cls, name, None)
            member = getattr(member, "__func__", member)
            yield f".{name}", signature(member) if inspect.isfunction(member) else None
    if issubclass(cls, Exception):
        yield from ((f" is a {base.__name__}", None) for base in cls.__mro__[1:-3])


def _commands(command, words):
    yield words, None
    for option in command.params:
        if isinstance(option, click.Option):
            yield from ((f"{words} {flag}", None) for flag in option.opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{words} {name}")


def current():
    """Each name, with its parameters if it is a function."""
    found = dict(_commands(app, "ebbtide"))
    for module in _modules():
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            found[path] = signature(value) if inspect.isfunction(value) else None
            is_on_top = module is not ebbtide and getattr(ebbtide, name, None) is value
            if inspect.isclass(value) and not is_on_top:
                found |= {path + member: form for member, form in _members(value)}
    return found


def accepts_every_call(old, new):
    """Whether each call that fitted the old parameters means the same under the new."""
    old, new = ([(*one.split(" ", 2), None)[:3] for one in side] for side in (old, new))
    for place, (kind, name, default) in enumerate(old):
        if kind in ("*", "**"):
            if kind not in [one[0] for one in new]:
                return False
            continue
        same = [one for one in new if one[1] == name] if kind == "keyword" else new[place:][:1]
        if not same:
            return False
        new_kind, new_name, new_default = same[0]
        is_renamed = kind != "position" and new_name != name
        if new_kind not in (kind, "either") or is_renamed or default not in (None, new_default):
            return False
    known = {name for _, name, _ in old}
    added = [one for at, one in enumerate(new) if one[1] not in known and not _was_there(old, at)]
    return all(default or kind in ("*", "**") for kind, _, default in added)


def _was_there(old, place):
    return place < len(old) and old[place][0] == "position"


def breaks(pinned, now):
    """What was removed, or changed so that an old call fails. Additions pass."""
    found = []
    for name, old in pinned.items():
        # A class that is offered on top as well is described there.
        top = next((f"ebbtide.{name[at:]}" for at, c in enumerate(name) if c.isupper()), name)
        if (place := name if name in now else top if "." in top[8:] else name) not in now:
            found.append(f"{name} is gone")
        elif old is not None and not (
            now[place] is not None and accepts_every_call(old, now[place])
        ):
            found.append(f"{name} took {old}, and now takes {now[place]}")
    return found


def pin():
    lines = [f"{json.dumps(name)}: {json.dumps(form)}" for name, form in sorted(current().items())]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    pin()
