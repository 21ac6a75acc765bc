"""Views of sounds, made on their log-mel frames, a whole batch at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from twoview import draws
from twoview.aliases import Keys, Rows
from twoview.kinds.audio.mels import BANDS, FLOOR, PEAK, Mels

CURVES = 5  # Cosines over the bands, of which a random equaliser is made


class Preset(NamedTuple):
    discards: str
    strengths: dict[str, float]


# tempo and pitch are logarithms of ratios; colour and noise are in units of 40 dB.
PRESETS = {
    "sound": Preset(
        "tempo, small changes of pitch, the microphone's colour and quiet noise",
        {"tempo": 0.3, "pitch": 0.12, "colour": 0.15, "noise": 1.1},
    ),
    "faithful": Preset("only timing and faint noise", {"colour": 0.03, "noise": 0.5}),
}


def _between(values: Tensor, places: Tensor) -> Tensor:
    """Along the last axis, at these places of each item."""
    low = places.floor().clamp(0, values.shape[2] - 2)
    index = low.long()[:, None].expand(-1, values.shape[1], -1)
    return values.gather(2, index).lerp(
        values.gather(2, index + 1), (places - low).clamp(0, 1)[:, None]
    )


def views(mels: Mels, rows: Rows, keys: Keys, size: int, strengths: dict[str, float]) -> Tensor:
    """(items, bands, size). Silence surrounds a clip that is shorter than the view."""
    start, tempo, pitch, noise = draws.uniform(keys, 4).T[:, :, None]
    lengths, pace = mels.lengths(rows)[:, None], np.exp((2 * tempo - 1) * strengths.get("tempo", 0))
    steps = (start * (lengths - size * pace) + np.arange(size) * pace).round().astype(np.int64)
    frames = mels.frames[mels.starts[rows, None] + steps.clip(0, lengths - 1)]
    out = torch.from_numpy(frames).float()
    out[torch.from_numpy((steps < 0) | (steps >= lengths))] = FLOOR
    if "pitch" in strengths:
        # Band k lies at k + 1 steps from 0 Hz, and from the 26th on a step is a fixed ratio.
        bands = np.arange(BANDS, dtype=np.float32)
        moved = bands + (2 * pitch - 1) * strengths["pitch"] * np.minimum(bands + 1, 26)
        out = _between(out, torch.from_numpy(moved))
    cosines = np.cos(np.outer(range(CURVES), np.linspace(0, np.pi, BANDS)), dtype=np.float32)

    def curve(stream: int, strength: float) -> Tensor:
        return torch.from_numpy(strength * draws.normal(keys, CURVES, stream) @ cosines)[:, None]

    out = torch.where(out > FLOOR, out + curve(1, strengths.get("colour", 0)), out)
    out += PEAK - out.amax((1, 2), keepdim=True).clamp(min=0)
    level = torch.from_numpy(FLOOR + strengths.get("noise", 0) * (1.3 * noise - 0.3))[:, None]
    return out.maximum(level + curve(2, 0.05)).clamp_(min=FLOOR).transpose(1, 2)
