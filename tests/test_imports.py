"""What importing costs, and that the packages which import lazily offer what they declare."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import ebbtide


def loaded_by(code):
    probe = f"import sys; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", probe], text=True).split())


@pytest.mark.parametrize(
    "name", ["", ".conversation", ".extraction", ".privacy", ".recipes", ".transfer"]
)
def test_a_type_checker_and_the_interpreter_see_the_same_names(name):
    package = import_module(f"ebbtide{name}")
    stub = ast.parse(Path(package.__file__).with_suffix(".pyi").read_text())
    declared = {alias.asname: line.module for line in stub.body for alias in line.names}
    named = {public for public, module in declared.items() if module or public == "redis_db"}
    assert sorted(named) == sorted(package.__all__)
    assert set(package.__all__) <= set(dir(package))
    for public, module in declared.items():
        home = import_module(f".{module or public}", package.__name__)
        assert getattr(package, public) is (getattr(home, public) if module else home)


def test_an_unknown_name_is_an_attribute_error():
    for name in ("Memroy", "__wrapped__", "no.such", ""):
        assert not hasattr(ebbtide, name)


def test_the_package_alone_loads_nothing_heavy():
    assert not {"redis", "numpy", "click", "ebbtide.store"} & loaded_by("import ebbtide")


def test_a_subpackage_needs_no_import_of_its_own():
    assert "ebbtide.recipes" in loaded_by("import ebbtide; ebbtide.recipes.DefaultMemory")


def test_memory_loads_no_recipe_or_package_that_it_does_not_use():
    unused = {
        "numpy",
        "click",
        "tqdm",
        "redis",
        "asyncio",
        "subprocess",
        "uuid",
        "ebbtide.conversation.transcripts",
        "opentelemetry",
        "ebbtide.claims",
        "ebbtide.fields",
        "ebbtide.models",
        "ebbtide.recipes",
        "ebbtide.streams",
    }
    assert not unused & loaded_by("from ebbtide import Memory")
