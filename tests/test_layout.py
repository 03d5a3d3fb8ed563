"""The rules of ARCHITECTURE.md that no linter holds."""

import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE, LUA = ROOT / "python" / "ebbtide", ROOT / "lua"


def strings():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield path.relative_to(PACKAGE).as_posix(), node.value


def test_each_lua_operation_is_named_once():
    files = [path for path in LUA.glob("*/*.lua") if path.parent.name != "lib"]
    named = Counter(
        text for _, text in strings() if re.fullmatch(r"(read|write|remove)\.\w+", text)
    )
    assert named == {f"{path.parent.name}.{path.stem}": 1 for path in files}


def test_the_names_of_hidden_cells_stand_in_one_file():
    # A colour is written the same way.
    name = re.compile(r"#(?![0-9a-f]{3,6}$)[a-z_]+")
    assert {path for path, text in strings() if name.fullmatch(text)} == {"store/cells.py"}


def test_the_lua_engine_knows_its_subjects_only_through_followers():
    sources = "".join(path.read_text() for path in (LUA / "lib" / "engine").glob("*.lua"))
    assert set(re.findall(r'require\("lib\.(\w+)', sources)) == {"engine", "followers"}


def test_no_other_package_reaches_into_a_memory():
    users = {
        path.relative_to(PACKAGE).parts[0]
        for path in PACKAGE.rglob("*.py")
        if re.search(r"(?<!self)\._bank\b", path.read_text())
    }
    assert users <= {"memory"}
