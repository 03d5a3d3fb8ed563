"""What is promised: names and signatures, commands, MCP tools, pages and environment variables."""

import asyncio
import dataclasses
import inspect
import json
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Unpack, get_args, get_origin

import click

import ebbtide
from ebbtide import constants
from ebbtide.cli._app import app
from ebbtide.integrations import mcp_server
from ebbtide.ui.app import create_app

PINNED = Path(__file__).with_name("surface.json")

_ROOT = Path(ebbtide.__file__).parent
_MADE_BY_USERS = {
    *("AuditableExtractionConfig", "Candidate", "ExtractedFact", "Reference", "Resolution"),
    *("SamenessResult", "TurnContext", "VerdictResult", "WindowTurn"),
}
# Stored fields, whose names can have no underscore.
_INTERNAL = {
    "ClaimClass": {"keywords", "local_id", "revision", "slots", "statement"},
    "ClaimMembership": {"restates"},
}
_PROTOCOLS = ("__iter__", "__aiter__", "__len__", "__enter__", "__call__")
_KINDS = dict(
    zip(inspect._ParameterKind, ("position", "either", "*", "keyword", "**"), strict=True)
)


def _modules():
    """Those that declare `__all__`, and have no private name in their path."""
    for path in sorted(_ROOT.rglob("*.py")):
        name = ".".join(path.relative_to(_ROOT.parent).with_suffix("").parts)
        if "\n__all__ =" in path.read_text(encoding="utf-8") and not re.search(r"\._[^_]", name):
            yield import_module(name.removesuffix(".__init__"))


def signature(function):
    """Each parameter as its kind, its name and any default."""
    found = []
    for one in inspect.signature(function).parameters.values():
        is_plain = isinstance(one.default, str | int | float | None)
        default = "" if one.default is one.empty else f" {one.default!r}" if is_plain else " ..."
        if get_origin(one.annotation) is Unpack:
            keywords = get_args(one.annotation)[0].__annotations__
            found += [f"keyword {name} ..." for name in keywords]
        elif not one.name.startswith("_"):
            found.append(f"{_KINDS[one.kind]} {one.name}{default}")
    return found


def _members(cls, inherited):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("ebbtide")]
    # A public base is described under its own name.
    public = [base for base in ours[1:] if getattr(ebbtide, base.__name__, None) is base]
    own = [base for base in ours if inherited or not any(issubclass(p, base) for p in public)]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    # The library makes its results, so their constructors may grow.
    is_result = dataclasses.is_dataclass(cls) and cls.__name__ not in _MADE_BY_USERS
    protocols = _PROTOCOLS if is_result else (*_PROTOCOLS, "__init__")
    for name in sorted(names - _INTERNAL.get(cls.__name__, set()) - {"Meta"}):
        if not name.startswith("_") or name in protocols:
            member = inspect.getattr_static(cls, name, None)
            member = getattr(member, "__func__", member)
            yield f".{name}", signature(member) if inspect.isfunction(member) else None
    bases = cls.__mro__[1:-3] if issubclass(cls, Exception) else public
    yield from ((f" is a {base.__name__}", None) for base in bases)


def _names(everywhere):
    """A class that several modules offer is described under its shortest path, or `everywhere`."""
    described = set()
    for module in sorted(_modules(), key=lambda module: module.__name__.count(".")):
        aliases = [name for name, home in constants._ALIAS_MODULES.items() if home is module]
        for name in (*module.__all__, *aliases):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            yield path, signature(value) if inspect.isfunction(value) else None
            if inspect.isclass(value) and (everywhere or value not in described):
                described.add(value)
                yield from ((path + one, form) for one, form in _members(value, everywhere))


def _commands(command, words):
    """A command's form is that of its arguments. Each flag and each choice is a name of its own."""
    context, arguments = click.Context(command), []
    for one in command.get_params(context):
        if isinstance(one, click.Argument):
            kind = "*" if one.nargs == -1 else "position"
            arguments.append(f"{kind} {one.name}{'' if one.required or kind == '*' else ' ...'}")
        labels = one.opts + one.secondary_opts if isinstance(one, click.Option) else [one.name]
        if isinstance(one, click.Option) and "--help" not in labels:
            yield from ((f"{words} {flag}", None) for flag in labels)
        choices = getattr(one.type, "choices", ())
        yield from ((f"{words} {labels[0]}={choice}", None) for choice in choices)
    yield words, arguments
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from _commands(command.get_command(context, name), f"{words} {name}")


def _tools():
    """As an MCP client is told of them."""
    server = mcp_server.build(ebbtide.Memory("unused"), 1)
    for tool in asyncio.run(server.list_tools()):
        arguments = tool.input_schema["properties"]
        defaults = {
            name: f" {one['default']!r}" for name, one in arguments.items() if "default" in one
        }
        yield f"mcp {tool.name}", [f"keyword {name}{defaults.get(name, '')}" for name in arguments]
        for name, one in arguments.items():
            yield from ((f"mcp {tool.name} {name}={value}", None) for value in one.get("enum", ()))


def _routes():
    """The inspector's pages, to which a tool may link."""
    for route in create_app(ebbtide.Store(), ebbtide.Memory).routes:
        if "GET" in getattr(route, "methods", ()) and route.path not in ("/profile", "/rules"):
            yield f"ui {route.path}", None


def _variables():
    """Those whose whole name is a string in the source, and the switches, which have two."""
    source = "".join(path.read_text(encoding="utf-8") for path in _ROOT.rglob("*.py"))
    names = re.findall(r'"((?:EBBTIDE|POPOTO|REDIS)_[A-Z0-9_]+)"', source)
    switches = re.findall(r'(?:switch_is_on\(|_CAP_SWITCH = )"(\w+)"', source)
    names += [f"{prefix}_{name}" for name in switches for prefix in ("EBBTIDE", "POPOTO")]
    return ((f"${name}", None) for name in names)


@cache
def current(everywhere=True):
    """Each name, with its parameters if it takes any."""
    return dict(
        [*_commands(app, "ebbtide"), *_tools(), *_routes(), *_variables(), *_names(everywhere)]
    )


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
        if name not in now:
            found.append(f"{name} is gone")
        elif old is not None and not (now[name] is not None and accepts_every_call(old, now[name])):
            found.append(f"{name} took {old}, and now takes {now[name]}")
    return found


def pin():
    lines = [
        f"{json.dumps(name)}: {json.dumps(form)}" for name, form in sorted(current(False).items())
    ]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    pin()
