"""The kinds of state that a store holds, and those that docs/storage.md and lua/write list."""

import re
from pathlib import Path

from ebbtide import _core
from tests.inspection import dump

_ROOT = Path(__file__).parents[2]
_PAGE = (_ROOT / "docs/storage.md").read_text(encoding="utf-8")


def operations():
    return {f"write.{path.stem}" for path in (_ROOT / "lua/write").glob("*.lua")}


def _prefix(name):
    return name[: 2 if name[:1] == b"q" else 1].decode()


def _state_cell(name):
    """Less its field, and any ledger or period."""
    return re.sub(r"#\d.*", "#period", re.sub(r"^[^#]*|:.*", "", name))


def held(store):
    """Such as `table ebbtide.Entry`, `key rows`, `side t`, `index qp` and `cell #until`."""
    found = set()
    for key, content in dump(store).items():
        if b"}:" not in key:
            continue
        model, kind = key.decode().partition("}:")[2].split(":")[:2]
        found |= {f"table {name}" for name in re.findall(r"^ebbtide\.\w+", model)}
        found |= {f"key {kind}"} if content else set()
        if kind in ("side", "index"):
            found |= {f"{kind} {_prefix(name)}" for name in content if name}
        for row in filter(None, content.values()) if kind == "rows" else ():
            names = [name for name in _core.unpack(row) if not name.startswith("metadata.")]
            found |= {f"cell {_state_cell(name)}" for name in names if "#" in name}
    return found


def _first_column(header):
    """Of the table whose header starts so."""
    table = re.search(rf"(?m)^\| {header} \|.*\n\|-.*\n((?:\|.*\n)+)", _PAGE)[1]
    return [line.split("|")[1].strip() for line in table.splitlines()]


def documented():
    found = {f"table {name}" for name in re.findall(r"`(ebbtide\.[A-Z]\w+)", _PAGE)}
    for kind, header in (("key", "Kind"), ("side", "Field"), ("index", "Member")):
        for name in re.findall(r"(?:^|;) ?`(\w+)", ";".join(_first_column(header))):
            found.add(f"{kind} {name if kind == 'key' else _prefix(name.encode())}")
    cells = re.findall(r"(?<!with `)#[a-z_]+", " ".join(_first_column("Cell")))
    return found | {f"cell {name}" for name in cells}
