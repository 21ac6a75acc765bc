"""Synthetic sounds that are not speech, with a random level, colour and background each."""

import numpy as np
from scipy.signal import butter, lfilter

RATE = 16_000


def _noise(rng, count, low, high):
    return lfilter(*butter(2, [low, high], "band", fs=RATE), rng.normal(size=count))


def _tone(hertz, partials):
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    return sum(weight * np.sin(k * phase) for k, weight in enumerate(partials, 1))


def _recorded(sound, rng):
    sound = lfilter([1, rng.uniform(-0.7, 0.7)], 1, sound)
    background = _noise(rng, len(sound), rng.uniform(40, 400), rng.uniform(1500, 7000))
    mixed = sound / sound.std() + background / background.std() * 10 ** rng.uniform(-1.3, -0.2)
    return (mixed * 10 ** rng.uniform(-2.3, -1.3)).astype(np.float32)


def _machine(kind, rng):
    """Five motors, each running smoothly or with a rattle."""
    seconds, own = np.arange(int(RATE * rng.uniform(1, 2))) / RATE, np.random.default_rng(kind // 2)
    hertz = own.uniform(90, 320) * rng.uniform(0.95, 1.05) + 0 * seconds
    hum = _tone(hertz, own.lognormal(0, 1, 14) * rng.lognormal(0, 0.3, 14) / np.arange(2, 16))
    knocks = np.exp(-150 * ((seconds + rng.random()) % rng.uniform(0.08, 0.14)))
    return hum / hum.std() + kind % 2 * 3 * knocks * _noise(rng, len(seconds), 1500, 5000)


def _call(kind, rng):
    """Ten species, each with its own pitch, contour and rhythm."""
    own, sound = np.random.default_rng(100 + kind), np.zeros(int(RATE * rng.uniform(0.8, 2)))
    seconds, pitch = own.uniform(0.06, 0.3) * rng.uniform(0.8, 1.25), own.uniform(900, 3000)
    along = np.linspace(0, 1, int(seconds * RATE))
    contour = own.normal(0, 0.15, 3) @ np.cos(np.outer([1, 2, 4], np.pi * along))
    hertz = pitch * rng.uniform(0.9, 1.1) * np.exp(contour)
    note, gap = _tone(hertz, [1, own.uniform(0, 0.5)]) * np.sin(np.pi * along), own.uniform(1.2, 3)
    start = int(rng.uniform(0, 0.4) * RATE)
    while start + len(note) < len(sound):
        sound[start : start + len(note)] += note * rng.uniform(0.5, 1)
        start += int(len(note) * gap * rng.uniform(0.9, 1.2))
    return sound


def _hit(kind, rng):
    """Ten objects, each struck once."""
    own, seconds = (
        np.random.default_rng(200 + kind),
        np.arange(int(RATE * rng.uniform(0.4, 0.8))) / RATE,
    )
    hertz = own.uniform(200, 900) * rng.uniform(0.93, 1.07) * np.cumsum(own.uniform(0.4, 1.4, 5))
    decays = own.uniform(6, 30) * rng.uniform(0.7, 1.4) * np.arange(1, 6) ** 0.5
    modes = np.sin(2 * np.pi * np.outer(hertz, seconds)) * np.exp(-np.outer(decays, seconds))
    return np.pad(rng.lognormal(0, 0.4, 5) @ modes, (int(rng.uniform(0, 0.1) * RATE), 0))


def made(name, count=1500):
    """Clips as (samples, rate), and their labels."""
    rng, make = np.random.default_rng(0), {"machines": _machine, "calls": _call, "hits": _hit}[name]
    labels = rng.integers(10, size=count)
    return [(_recorded(make(label, rng), rng), RATE) for label in labels], labels
