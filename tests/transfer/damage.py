"""Changes an export at random, as a bad disk, a careless edit or a forger would."""

import base64
import copy
import json
import random

from tests.privacy.made_up import ALNUM
from tests.transfer.helpers import signed

SECRET = "ghp_" + "".join(random.Random(0).choices(ALNUM, k=36))

_ODD = [None, True, False, 0, -1, 0.5, 2**53, 1e308, -1e308, 10**400, float("nan"), "", "x", "\0"]
_ODD += ["\ud800", "head", "bob", "a:b", [], ["x"], [[]], {}, {"x": 1}, {"float": "nan"}]
_ODD += [{"float": "inf"}, {"cell": ""}, {"cell": "n"}, {"cell": "j[["}, {"base64": "/w=="}]
_ODD += [{"cell": 'j{"$set":[[]]}'}, {"cell": "dNaN"}, {"cell": "l\x01"}, {"cell": "i1"}]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def _garbled(raw, rng):
    at = rng.randrange(len(raw) + 1)
    return raw[:at] + rng.randbytes(rng.randrange(2)) + raw[at + rng.randrange(2) :]


def _changed(line, others, rng):
    line = copy.deepcopy(line)
    places = list(_places(line))
    encoded = [place for place in places if place[1] == "base64"]
    parent, key = rng.choice(encoded if encoded and rng.random() < 0.6 else places)
    donor, name = rng.choice(list(_places(rng.choice(others))))
    choice = rng.random()
    if key == "base64":
        parent[key] = base64.b64encode(_garbled(base64.b64decode(parent[key]), rng)).decode()
    elif choice < 0.1:
        return _garbled(json.dumps(line).encode(), rng).decode("latin-1").replace("\n", " ")
    elif choice < 0.25:
        del parent[key]
    elif choice < 0.45:
        parent[name if isinstance(parent, dict) and isinstance(name, str) else key] = donor[name]
    else:
        parent[key] = rng.choice(_ODD)
    return signed(line) if "check" in line else line


def damaged(lines, seed):
    """The header stays, and so do most lines that begin a table, or little would be tried."""
    rng, body = random.Random(seed), lines[1:]
    return lines[:1] + [
        _changed(line, body, rng) if rng.random() < (0.1 if "model" in line else 0.5) else line
        for line in body
    ]
