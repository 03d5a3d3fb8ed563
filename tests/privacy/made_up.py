"""Made-up secrets, built at run time so that nothing token-shaped is committed."""

import base64
import random
import string

ALNUM = string.ascii_letters + string.digits
URL_SAFE = ALNUM + "_-"
CAPITALS = string.ascii_uppercase + string.digits
HEX = "0123456789abcdef"

# Prefix, alphabet, least length, usual length.
VENDORS = [
    ("sk-ant-", URL_SAFE, 8, 95),
    ("sk-proj-", URL_SAFE, 8, 95),
    ("sk-", ALNUM, 20, 48),
    *[(f"{a}_{b}_", ALNUM, 10, 24) for a in ("sk", "rk", "pk") for b in ("live", "test")],
    *[(f"gh{kind}_", ALNUM, 20, 36) for kind in "pousr"],
    ("github_pat_", ALNUM + "_", 20, 82),
    ("AKIA", CAPITALS, 16, 16),
    ("ASIA", CAPITALS, 16, 16),
    ("AIza", URL_SAFE, 35, 35),
    ("ya29.", URL_SAFE, 20, 120),
    *[(f"xox{kind}-", ALNUM + "-", 10, 50) for kind in "baprs"],
    ("glpat-", URL_SAFE, 15, 20),
    ("npm_", ALNUM, 30, 36),
    ("hf_", ALNUM, 30, 34),
    ("dop_v1_", HEX, 50, 64),
]


class Secrets(random.Random):
    def run(self, length, alphabet=ALNUM):
        return "".join(self.choices(alphabet, k=length))

    def token(self):
        prefix, alphabet, _, usual = self.choice(VENDORS)
        return prefix + self.run(usual, alphabet)

    def github(self):
        return "ghp_" + self.run(36)

    def jwt(self):
        return "eyJ" + ".".join(self.run(length, URL_SAFE) for length in (33, 60, 43))

    def opaque(self):
        return self.run(19) + self.run(2, string.digits) + self.run(19)

    def card(self, start="4", length=16):
        digits = start + self.run(length - len(start) - 1, string.digits)
        doubled = (sum(divmod(int(d) * (2 - i % 2), 10)) for i, d in enumerate(reversed(digits)))
        return digits + str(-sum(doubled) % 10)

    def key_body(self):
        return base64.encodebytes(self.randbytes(200)).decode().strip()

    def pem(self, label="RSA PRIVATE KEY"):
        return f"{boundary('BEGIN', label)}\n{self.key_body()}\n{boundary('END', label)}"


def boundary(word, label="RSA PRIVATE KEY"):
    return f"-----{word} {label}-----"


def wrapped(text, width, gap=" "):
    return gap.join(text[at : at + width] for at in range(0, len(text), width))
