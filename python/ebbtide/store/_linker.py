"""Links Lua modules into one chunk, since a server has no `require`.

A script starts afresh on every call, and pays for each function and table that it defines. So a
module's members become plain locals, constants are written in place, and what is not used is left
out. `require("lib.x").f(...)` inside a function defines `f`, and what only it needs, when called.
Beside a plain `require`, this saves a small write 10 to 16% of its time. Writing constants in place
is 3 to 5 points of that, and deferring 2 to 4.

A module is a list of definitions, each starting in the first column: `local` names, the members
of `local module = {}`, and a `return` of that table or of a function. A name in capitals is a
constant. A module's table is only ever used as `module.member`. No string holds `--` or a quote.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from ebbtide import _core

_STRING = r'"[^"\n]*"'
_COMMENT = re.compile("--.*")
_START = re.compile(r"\n(?!end\b)(?=\w)")
_IMPORT = re.compile(r'local (\w+) = require\("([\w.]+)"\)$')
_FUNCTION = re.compile(r"(?:local |return )?function ?([\w.]*)(\(.*)", re.DOTALL)
_VALUES = re.compile(r"(?:local )?([\w.]+(?:, \w+)*)(?: =\s(.*))?$", re.DOTALL)
_LITERAL = re.compile(rf"(?:^|, )({_STRING}|[-\d][-\d.e ^*/+]*(?=,|$))")
_TOKEN = re.compile(rf'({_STRING}|require\("[\w.]+"\)[\w.]*|:?[\w.]+)')
# Lua allows a function 200 locals, and it needs some of them to compute with.
_MOST_LOCALS = 150


class _Definition(NamedTuple):
    """One statement. A name is `lib.put:field`, or `lib.walk:` for a module that is a function."""

    module: str
    names: tuple[str, ...]
    value: str

    @property
    def is_state(self) -> bool:
        """Whether all of its users must share one copy."""
        return not (self.value.startswith("function") or _is_constant(self.names[0]))


class _Module(NamedTuple):
    imports: dict[str, str]
    definitions: dict[str, _Definition]
    literals: dict[str, str]


class _Code(NamedTuple):
    text: str
    needs: list[_Definition]
    may_need: list[_Definition]


def source_of(module: str) -> str:
    source = _core.lua_source(module.replace(".", "/") + ".lua")
    if source is None:
        raise LookupError(f"there is no Lua module {module}")
    return source


def _is_constant(name: str) -> bool:
    return name.partition(":")[2].isupper()


def _local(name: str) -> str:
    return name.replace(".", "_").replace(":", "__")


@cache
def _parse(module: str) -> _Module:
    """A private name gets a dot before it, so that a member may be called the same."""
    source = _COMMENT.sub("", source_of(module))
    statements = [statement.strip() for statement in _START.split(source)[1:]]
    parsed = _Module({}, {}, {})
    if not statements[-1].startswith("return function"):
        table = statements.pop().removeprefix("return ")
        statements.remove(f"local {table} = {{}}")
        parsed.imports[table] = module
    for statement in statements:
        if found := _IMPORT.match(statement):
            parsed.imports[found[1]] = found[2]
            continue
        if found := _FUNCTION.match(statement):
            declared, value = found[1], f"function{found[2]}"
        elif found := _VALUES.match(statement):
            declared, value = found[1], found[2] or ""
        else:
            raise SyntaxError(f"{module} has a statement that defines nothing: {statement}")
        prefix = f"{module}:." if statement.startswith("local ") else f"{module}:"
        names = tuple(prefix + name.rpartition(".")[2] for name in declared.split(", "))
        literals = _LITERAL.findall(value) if _is_constant(names[0]) else []
        if literals and ", ".join(literals) == value:
            parsed.literals.update(zip(names, literals, strict=True))
        else:
            parsed.definitions.update(dict.fromkeys(names, _Definition(module, names, value)))
    return parsed


@cache
def _visible(module: str) -> set[str]:
    imports, definitions, literals = _parse(module)
    return {*imports, *(name.partition(":.")[2] for name in definitions | literals)} - {""}


def _is_key(parts: list[str], at: int) -> bool:
    """Whether a token is assigned to within braces, where it names a field and not a variable."""
    before = "".join(parts[:at:2]) if parts[at + 1].startswith(" = ") else ""
    return before.count("{") > before.count("}")


def _refer(name: str, uses: list[_Definition]) -> str:
    """The Lua that stands for a name. Its definition, if it needs one, is added to `uses`."""
    owner = _parse(name.partition(":")[0])
    if name in owner.literals:
        return f"({owner.literals[name]})"
    uses.append(owner.definitions[name])
    return _local(name)


@cache
def _compile(definition: _Definition) -> _Code:
    """The definition as an assignment to locals, and what it refers to."""
    imports, known = _parse(definition.module).imports, _visible(definition.module)
    needs: list[_Definition] = []
    may_need: list[_Definition] = []
    parts = _TOKEN.split(definition.value)
    for at in range(1, len(parts), 2):
        name, dot, rest = parts[at].partition(".")
        if name.startswith('require("'):
            _, module, member = parts[at].split('"')
            parts[at] = _refer(f"{module}:{member[2:]}", may_need)
        elif name not in known or (not dot and _is_key(parts, at)):
            continue
        elif name in imports:
            parts[at] = _refer(f"{imports[name]}:{rest}", needs)
        else:
            parts[at] = _refer(f"{definition.module}:.{name}", needs) + dot + rest
    value = "".join(parts)
    text = f"{', '.join(map(_local, definition.names))} = {value}\n" if value else ""
    return _Code(text, needs, may_need)


def _reach(
    roots: Iterable[_Definition], seen: set[_Definition], *, lazy: bool = False
) -> Iterator[_Definition]:
    """The roots and what they need, each after its own needs. They are added to `seen`."""
    for root in roots:
        if root not in seen:
            seen.add(root)
            code = _compile(root)
            yield from _reach(code.needs + code.may_need if lazy else code.needs, seen, lazy=lazy)
            yield root


def _block(
    roots: Iterable[_Definition], deferred: Iterable[_Definition], outer: set[_Definition]
) -> str:
    """Defines the roots, and a stub for each function that they may need."""
    seen = set(outer)
    defined = list(_reach(roots, seen))
    wanted = [*deferred, *(later for one in defined for later in _compile(one).may_need)]
    stubs = [one for one in dict.fromkeys(wanted) if one not in seen]
    seen.update(stubs)
    names = ", ".join(_local(name) for one in defined + stubs for name in one.names)
    return "".join(
        [
            f"local {names}\n" if names else "",
            *(_stub(one, seen) for one in stubs),
            *(_compile(one).text for one in defined),
        ]
    )


def _stub(function: _Definition, outer: set[_Definition]) -> str:
    """Stands for a function until its first call, and then puts it in its own place."""
    name, code = _local(function.names[0]), _compile(function)
    block = _block(code.needs, code.may_need, outer)
    return f"{name} = function(...)\n{block}{code.text}return {name}(...) end\n"


def link(modules: Iterable[str]) -> tuple[str, dict[str, str]]:
    """A chunk that defines these modules, which are functions, and an expression for each."""
    roots = [_parse(module).definitions[f"{module}:"] for module in modules]
    state = [one for one in _reach(roots, set(), lazy=True) if one.is_state]
    names = {root.module: _local(root.names[0]) for root in roots}
    if sum(len(one.names) for one in _reach(state + roots, set())) <= _MOST_LOCALS:
        return _block(state + roots, (), set()), names
    # Each becomes a stub with a scope of its own. A copy of a stub would never be replaced.
    calls = {module: f"function(...) return {name}(...) end" for module, name in names.items()}
    return _block(state, roots, set()), calls
