"""The site builds, needs no network, and its reference describes just the public API."""

import inspect
import re
import subprocess
import sys

import pytest

from tests.format.surface import _modules
from tests.manual import ROOT


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def reference(site):
    return "".join(page.read_text("utf-8") for page in site.glob("reference/*.html"))


@pytest.fixture(scope="module")
def public():
    """Each public path and its object, as Python finds them. The site reads only the source."""
    return {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in _modules()
        for name in module.__all__
    }


def members(cls, public):
    """Its own, and those of private bases. A public base describes its members itself."""
    bases = [base for base in cls.__mro__[1:] if any(base is one for one in public.values())]
    for owner in cls.__mro__:
        if owner.__module__.startswith("ebbtide") and not any(owner in b.__mro__ for b in bases):
            for name, member in vars(owner).items():
                is_code = inspect.isroutine(member) or isinstance(member, property)
                if is_code and name[0] != "_" and inspect.getattr_static(cls, name) is member:
                    yield name


def test_the_reference_has_every_public_name_and_no_other(reference, public):
    described = re.findall(r'<h2 id="(ebbtide\.[\w.]+)"', reference)
    other_paths = [
        path
        for sentence in re.findall(r"</code> is also (.*)", reference)
        for path in re.findall(r"<code>(.*?)</code>", sentence)
    ]
    assert sorted(described + other_paths) == sorted(public)


def test_it_has_every_public_method_and_no_private_one(reference, public):
    shown = set(re.findall(r'<h3 id="(ebbtide\.[\w.]+)"', reference))
    wanted = {
        f"{path}.{name}"
        for path in re.findall(r'<h2 id="(ebbtide\.[\w.]+)"', reference)
        if inspect.isclass(public[path])
        for name in members(public[path], public)
    }
    assert "ebbtide.Memory.recall" in wanted
    assert sorted(wanted - shown) == []
    assert [path for path in shown if re.search(r"\._[a-z]", path)] == []


def has_docstring(value):
    # A dataclass without one is given its signature.
    text = value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)
    return bool(text) and not text.startswith(f"{getattr(value, '__name__', '')}(")


def test_every_public_class_function_and_method_has_a_docstring(public):
    code = {path: one for path, one in public.items() if callable(one) or inspect.ismodule(one)}
    code |= {
        f"{path}.{name}": getattr(cls, name)
        for path, cls in public.items()
        if inspect.isclass(cls)
        for name in members(cls, public)
    }
    assert sorted(path for path, one in code.items() if not has_docstring(one)) == []


def test_no_page_loads_anything_from_the_network(site):
    loaded = r'(?:\bsrc=|<link [^>]*href=|url\(|@import )["\']?(?:https?:)?//'
    for file in [*site.rglob("*.html"), *site.rglob("*.css")]:
        assert not re.search(loaded, file.read_text("utf-8")), file
