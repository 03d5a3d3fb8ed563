"""Exports as lists of objects, which a test can change and load again."""

import io
import json

from ebbtide import Memory
from ebbtide.transfer import export_model, load_model
from ebbtide.transfer.files import checksum


def exported(source):
    """The lines of a bank or a model."""
    file = io.StringIO()
    source.export(file) if isinstance(source, Memory) else export_model(source, file)
    return [json.loads(line) for line in file.getvalue().splitlines()]


def text_of(lines):
    return "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)


def load(target, lines, **options):
    file = io.StringIO(text_of(lines))
    return target.load(file, **options) if isinstance(target, Memory) else load_model(target, file)


def signed(line):
    """As someone would who crafts a file."""
    return line | {"check": checksum(line)}


def unordered(lines):
    return sorted(json.dumps(line, sort_keys=True) for line in lines)


def counted(report):
    kept = report.stored + report.state + report.duplicates
    return kept + report.failed + sum(report.dropped.values())
