"""Shannon entropy, written plainly."""

import math
from collections import Counter


def bits_per_character(text):
    shares = [count / len(text) for count in Counter(text).values()]
    return -sum(share * math.log2(share) for share in shares)
