"""Made-up secrets, look-alikes and requests not to record, all model-written and model-labelled.

A line of a file is `{"kind", "text"}`. A secret stands between ⟦ and ⟧. A template like `«hex:32»`
expands to random characters, so that nothing token-shaped is committed.
"""

import json
import re
import string
import uuid
from dataclasses import dataclass
from pathlib import Path

from ebbtide.privacy import redact
from tests.privacy.made_up import ALNUM, HEX, URL_SAFE, Secrets

TUNING = sorted(Path(__file__).parent.glob("tuning-*.jsonl"))
# Written apart from the others. The scanner was neither tuned nor trained on it.
HELD_OUT = Path(__file__).with_name("held-out.jsonl")
# Each kind, and what it means for the scanner to get one wrong.
ERRORS = {
    "secret": "secrets missed",
    "harmless": "look-alikes harmed",
    "request": "real requests not obeyed",
    "no_request": "false requests obeyed",
}
ALPHABETS = {
    "hex": HEX,
    "HEX": HEX.upper(),
    "alnum": ALNUM,
    "lower": string.ascii_lowercase,
    "upper": string.ascii_uppercase,
    "digits": string.digits,
    "b64": ALNUM + "+/",
    "b64url": URL_SAFE,
    "b32": string.ascii_uppercase + "234567",
}


@dataclass(frozen=True)
class Case:
    kind: str
    text: str
    secrets: list[str]

    def is_wrong(self):
        result = redact(self.text)
        match self.kind:
            case "secret":
                return any(secret in result.text for secret in self.secrets)
            case "harmless":
                return result.text != self.text
            case _:
                return result.off_the_record != (self.kind == "request")


def load(path, seed=0):
    made = Secrets(seed)

    def expand(template):
        match template[1].split(":"):
            case ["uuid"]:
                return str(uuid.UUID(int=made.getrandbits(128), version=4))
            case ["luhn", start, length]:
                return made.card(start, int(length))
            case [alphabet, length]:
                return made.run(int(length), ALPHABETS[alphabet])
        raise ValueError(f"{template[0]} is not a template")

    cases = []
    for row in map(json.loads, filter(str.strip, Path(path).read_text("utf-8").split("\n"))):
        text = re.sub(r"«(uuid|\w+(?::\d+)+)»", expand, row["text"])
        secrets = re.findall("⟦(.*?)⟧", text, re.DOTALL)
        cases.append(Case(row["kind"], re.sub("[⟦⟧]", "", text), secrets))
    return cases
