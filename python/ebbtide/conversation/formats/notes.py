"""Text and Markdown, with the front matter and the file names of apps such as Obsidian."""

import re
from pathlib import PurePath
from typing import Any

import yaml

from ebbtide import _checks
from ebbtide.conversation.contents import Conversation, Document
from ebbtide.conversation.messages import read_message, tag_list
from ebbtide.conversation.paragraphs import paragraphs, rules, sole_heading
from ebbtide.conversation.records import located, plain_key
from ebbtide.conversation.source import MARKDOWN_SUFFIXES, Source, as_thread
from ebbtide.conversation.times import order_of, read_ordered
from ebbtide.exceptions import InvalidValue

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?P<yaml>(?:.*\n)*?)(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_DATES = ("date", "created", "createdat", "datecreated", "creationdate")
# These are read, or say only how an app shows the note.
_NOT_TEXT = {*_DATES, "title", "tags", "tag", "cssclass", "cssclasses", "layout", "alwaysapply"}
_DAY, _MONTH = (
    r"\d\d?(?:st|nd|rd|th)?",
    r"(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}",
)
_DAY_IN_NAME = re.compile(
    r"(?<![^\W_])(?:(?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])(?:\d{4}|\d{6})?"
    rf"|(?:\d\d?([-_.])\d\d?\2|{_DAY} {_MONTH} |{_MONTH} {_DAY},? )(?:19|20)\d\d)(?![^\W_T])"
)
# What coding agents read their instructions from.
_RULES = re.compile(
    r"(claude|agents|gemini|conventions|copilot-instructions)(\.\w+)?\.md|.*\.mdc|\.\w+rules",
    re.IGNORECASE,
)
_LONGEST_TITLE = 120


def read(source: Source) -> list[Conversation] | list[Document]:
    properties, body = _front_matter(source)
    name = PurePath(source.name)
    is_rules, texts = _RULES.fullmatch(name.name), []
    for line, text in rules(body) if is_rules else paragraphs(body):
        with located(f"line {line}"):
            texts.append(read_message(text).text)
    known = {plain_key(key): value for key, value in properties.items()}
    stem = as_thread(name.name if is_rules else name.stem)
    title = stem if is_rules else _in_words(known.get("title")) or sole_heading(body) or stem
    title = " ".join(_checks.mended(title).split())[:_LONGEST_TITLE]
    lines = [
        f"{key}: {words}"
        for key, value in properties.items()
        if (not texts or plain_key(key) not in _NOT_TEXT) and (words := _in_words(value))
    ]
    if lines:
        heading = f"# {title}\n\n" if source.path else ""
        texts.insert(0, read_message(heading + "\n".join(lines)).text)
    if source.path is None:
        time = _time(source, known, "")
        return [Conversation(None, [read_message({"text": it, "time": time}) for it in texts])]
    is_title = known.get("title") or (source.suffix in MARKDOWN_SUFFIXES and _is_title(stem))
    wanted = title if known.get("title") else stem
    if texts and is_title and not is_rules and wanted.casefold() not in texts[0].casefold():
        # Recall searches the text, and a note seldom repeats its own name.
        texts[0] = f"# {wanted}\n\n{texts[0]}"
    if not texts:
        source.skipped.append("it is empty")
    tags = re.findall(r"[^\s,#]+", _in_words(known.get("tags") or known.get("tag")))
    return [Document(source.path, title, texts, _time(source, known, stem), tag_list(tags))]


def _is_title(stem: str) -> bool:
    """Unlike "notes", "README" or a date."""
    words = re.findall(r"[^\W\d_]{2,}", _DAY_IN_NAME.sub("", stem))
    return len(words) > 1 or any(not (word.islower() or word.isupper()) for word in words)


class _Loader(yaml.BaseLoader):
    """Keeps each value as it was written. It refuses aliases, by which a few lines become huge."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("it has an alias")
        return super().compose_node(parent, index)


def _front_matter(source: Source) -> tuple[dict[str, Any], str]:
    """The properties, and the text with blank lines in their place."""
    text = source.text
    # A text may also open with a rule.
    if not (found := _FRONT_MATTER.match(text)) or not re.search(r"(?m)^\S.*:", found["yaml"]):
        return {}, text
    try:
        properties = yaml.load(found["yaml"], _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = getattr(error, "problem", None) or error
        source.skipped.append(
            f"its front matter is not valid YAML ({cause}), so it is kept as text"
        )
        return {}, f"\n{found['yaml']}{text[found.end() :]}"
    if not isinstance(properties, dict):
        return {}, text
    return properties, "\n" * found[0].count("\n") + text[found.end() :]


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_in_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(filter(None, map(_in_words, value)))
    return re.sub(r"\[\[([^\[\]]*)\]\]", r"\1", str(value or "")).strip()


def _time(source: Source, properties: dict[str, Any], stem: str) -> float | None:
    """From its front matter, or else from its name."""
    dates = [(f"its {key!r}", _in_words(properties.get(key))) for key in _DATES]
    if found := _DAY_IN_NAME.search(stem):
        dates.append(("its name", found[0].replace("_", "-")))
    for place, text in dates:
        order = order_of([(place, text)], source.date_order)
        try:
            if (time := read_ordered(text, order)) is not None:
                return time
        except InvalidValue as error:
            # Templates leave such as "{{date}}", which must not cost the note.
            source.skipped.append(f"{place} does not date it: {error}")
    return None
