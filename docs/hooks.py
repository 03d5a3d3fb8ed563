"""MkDocs hooks that add the architecture, the examples and the API reference to the site.

The reference follows each module's `__all__`. It describes an object once, at its shortest public
path, on the page of the package that defines it.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from griffe import Class, Module, Object
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
# Each page of the reference, with its packages. One that is not listed gets a page of its own.
TOPICS = {
    "Memory": "memory conversation coding",
    "Models": "models",
    "Fields and mixins": "fields",
    "Recipes": "recipes",
    "Claims": "claims extraction",
    "Embedders and LLMs": "retrieval llm",
    "Compaction": "compaction",
    "Secrets": "privacy",
    "Streams": "streams",
    "Integrations": "integrations",
    "Stores": "store redis_db",
    "Export and repair": "transfer health",
    "Constants": "constants core",
    "Errors": "exceptions",
}
_ROOT_PAGES = ("ARCHITECTURE.md", "CHANGELOG.md")
_TOPIC_OF = {package: topic for topic, packages in TOPICS.items() for package in packages.split()}


def on_files(files: Files, config: MkDocsConfig) -> None:
    handler = config.plugins["mkdocstrings"].get_handler("python")
    package = handler.collect("ebbtide", handler.get_options({}))
    reference = dict(_reference(package))
    copies = {name.lower(): _copy_of(name) for name in _ROOT_PAGES}
    pages = {**copies, "examples.md": _examples(), **reference}
    for path, text in pages.items():
        files.append(File.generated(config, path, content=text))
    config.nav[0]["Start"].append("examples.md")
    config.nav.append({"API reference": list(reference)})


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Links that leave docs/ work in the repository. Here they go to the site's own copies."""
    for name in _ROOT_PAGES:
        markdown = markdown.replace(f"](../{name}", f"]({name.lower()}")
    return re.sub(r"\]\(\.\./examples/(\w+)\.py\)", r"](examples.md#\1)", markdown)


def _copy_of(name: str) -> str:
    return (ROOT / name).read_text("utf-8").replace("](docs/", "](")


def _examples() -> str:
    return "# Examples\n\nThese programs are in `examples/`, and the tests run them.\n" + "".join(
        f"\n## {path.stem}\n\n```python\n{path.read_text('utf-8')}```\n"
        for path in sorted(ROOT.glob("examples/*.py"))
    )


def _exports(module: Module) -> Iterator[tuple[str, Object]]:
    for name in map(str, module.exports or ()):
        member = module[name]
        yield f"{module.path}.{name}", member.final_target if member.is_alias else member
    for child in module.members.values():
        if not child.is_alias and child.is_module:
            yield from _exports(child)


def _reference(package: Module) -> Iterator[tuple[str, str]]:
    paths: dict[Object, list[str]] = defaultdict(list)
    for path, target in _exports(package):
        paths[target].append(path)
    sections: dict[str, list[str]] = {topic: [] for topic in TOPICS}
    for target in sorted(paths, key=_order):
        home = target.path.split(".")[1].strip("_")
        topic = _TOPIC_OF.get(home, home.capitalize())
        sections.setdefault(topic, []).append(_section(target, paths))
    for topic, texts in sections.items():
        if texts:
            name = topic.lower().replace(" ", "-")
            yield f"reference/{name}.md", "\n".join([f"# {topic}\n", *texts])


def _order(target: Object) -> tuple[bool, str]:
    """The class that a page is about comes first."""
    return target.name not in ("Memory", "Model", "Store", "EbbtideError"), target.name.lower()


def _section(target: Object, paths: dict[Object, list[str]]) -> str:
    first, *others = sorted(paths[target], key=lambda path: (path.count("."), path))
    options: dict[str, Any] = {"members": False} if target.is_module else {}
    bases = []
    if isinstance(target, Class):
        _hide_private_values(target)
        bases = [base for base in target.mro() if base in paths]
        options = {"inherited_members": _inherited(target, bases), "show_bases": False}
    lines = [f"::: {first}\n    options: {json.dumps(options)}\n"]
    if bases:
        links = (f"[`{base.name}`][{min(paths[base], key=len)}]" for base in bases)
        lines.append(f"`{target.name}` extends {', '.join(links)}.\n")
    if others:
        lines.append(f"`{target.name}` is also {', '.join(f'`{path}`' for path in others)}.\n")
    return "\n".join(lines)


def _hide_private_values(cls: Class) -> None:
    """A constant's value is worth showing. How any other attribute is made is not."""
    for attribute in cls.attributes.values():
        is_constant = "class-attribute" in attribute.labels
        if not is_constant or re.search(r"\b_|^field\(", str(attribute.value)):
            attribute.value = None


def _inherited(cls: Class, public_bases: list[Class]) -> list[str]:
    """What a class has from private bases, since those have no section of their own."""
    described = {name for base in public_bases for name in base.all_members}
    return [name for name in cls.inherited_members if name not in described and name[0] != "_"]
