"""The score of a cyclic field, plainly."""

import math

DAY = 86_400


def cyclic_score(now, *, stamped, base, rate, confidence, cycles, pressure_rate, resolved):
    days = max((now - stamped) / DAY, 0.01)
    bent = rate * 2 ** (0.5 - confidence)
    score = base * days**-rate * max(days, 1) ** (rate - bent)
    for period, amplitude, phase in cycles:
        score += amplitude * math.cos(2 * math.pi * (now - phase) / period)
    return score + pressure_rate * max((now - resolved) / DAY, 0)


def scaled(cycles, factor):
    amplitudes = [min(amplitude * factor, 100) for _, amplitude, _ in cycles]
    return [
        [period, amplitude if amplitude >= 0.01 else 0, phase]
        for (period, _, phase), amplitude in zip(cycles, amplitudes, strict=True)
    ]
