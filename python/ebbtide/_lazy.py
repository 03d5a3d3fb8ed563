"""Lets a package offer names without importing their modules, so that a process starts fast."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module


def exports(
    package: str, homes: Mapping[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `homes` gives the names in each of its modules."""
    namespace = vars(sys.modules[package])
    home_of = {name: module for module, names in homes.items() for name in names.split()}

    def find(name: str) -> object:
        if name in home_of:
            namespace[name] = getattr(import_module(f"{package}.{home_of[name]}"), name)
            return namespace[name]
        try:
            if name.isidentifier() and not name.startswith("__"):
                return import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{package}.{name}":
                raise
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*namespace, *namespace["__all__"]})
