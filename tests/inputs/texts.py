"""Random texts, made of the pieces at which text code tends to go wrong."""

import random

from tests.privacy.made_up import ALNUM

PIECES = [
    *" \t\n\r\0.,:;=!?'\"`*_-/\\@#$%&()[]{}<>+",
    *"ßİǅﬃΣς\u0131\u0301\u200d\u202e\ufeff\u2028\u00a0。\uff1f数据库デプロイ한국डेटाภาษา😀🇩🇪\U0010ffff",
    *["e.g.", "Dr.", "C++", "getUserById", "a/b_c.py", "3.14", "2024-05-01", "don't", "running"],
    *["password", " is ", "token", "Bearer ", "redis://", "-u ", "mysql -p", "ghp_", "sk-", "eyJ"],
    *["-----BEGIN ", "PRIVATE KEY-----", "4111 ", "[redacted:", "off the record", "\\n", "%3D"],
]


def text(seed):
    rng = random.Random(seed)

    def piece():
        if rng.random() < 0.15:
            return "".join(rng.choices(ALNUM, k=rng.randrange(40)))
        return rng.choice(PIECES) * rng.choice([1, 1, 1, 1, 2, 70])

    return "".join(piece() for _ in range(rng.randrange(40)))
