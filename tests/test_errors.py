"""There is one tree of errors, and it is in exceptions.py."""

import ast
import builtins
import re
from pathlib import Path

import ebbtide
from ebbtide import exceptions

ROOT = Path(ebbtide.__file__).parent
ERRORS = {name: one for name, one in vars(exceptions).items() if isinstance(one, type)}
BUILT_IN = {
    name
    for name, one in vars(builtins).items()
    if isinstance(one, type) and issubclass(one, Exception)
}
# Each ends some work within one package, which catches it.
SIGNALS = {"Dropped", "ErrorReply", "Moved", "Refusal", "FailedAttempt", "_JudgeFailed"}
# The built-in errors that may have a message, by a word of it.
ALLOWED = {
    # Python's own protocol for a module's `__getattr__`.
    "AttributeError": "has no attribute",
    # Only a mistake of ours gives this.
    "LookupError": "there is no Lua module",
    "SyntaxError": "has a statement that defines nothing",
    # The transport turns this into one of ours, as it does a socket's.
    "OSError": "the connection",
}


def nodes(kind):
    for path in sorted(ROOT.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, kind):
                yield f"{path.relative_to(ROOT)}:{node.lineno}", node


def test_the_drawn_tree_is_the_real_one():
    drawn, parents = {}, ["Exception"]
    tree = exceptions.__doc__[exceptions.__doc__.index("EbbtideError") :]
    for indent, name, others in re.findall(r"(?m)^([│├└─ ]*)(\w+)(?: \((.+)\))?$", tree):
        parents[len(indent) // 4 + 1 :] = [name]
        drawn[name] = [parents[-2], *filter(None, others.split(", "))]
    assert drawn == {name: [b.__name__ for b in one.__bases__] for name, one in ERRORS.items()}


def test_every_error_is_offered_on_top():
    assert set(exceptions.__all__) == set(ERRORS) <= set(ebbtide.__all__)


def test_no_error_is_defined_elsewhere():
    strays = [
        f"{place} {node.name}"
        for place, node in nodes(ast.ClassDef)
        if {ast.unparse(base).rpartition(".")[2] for base in node.bases} & {*BUILT_IN, *ERRORS}
        and not place.startswith("exceptions.py")
        and node.name not in SIGNALS
    ]
    assert strays == []


def test_no_built_in_error_is_raised_at_a_user():
    """One with no message is for the code that catches it, and says what was wrong."""
    strays = [
        f"{place} {ast.unparse(node)}"
        for place, node in nodes(ast.Raise)
        if isinstance(node.exc, ast.Call)
        and (name := ast.unparse(node.exc.func)) in BUILT_IN
        and not (name in ALLOWED and ALLOWED[name] in ast.unparse(node))
    ]
    assert strays == []
