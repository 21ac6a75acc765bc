"""Objectives. Each has its heads, loss, chance level, critic and defaults."""

from twoview.objectives.base import Objective
from twoview.objectives.byol import BYOL
from twoview.objectives.linear import LinearCCA
from twoview.objectives.ratios import Direct, Logistic, Spectral
from twoview.objectives.softmax import CLIP, Debiased, SigLIP, SimCLR, SupCon

OBJECTIVES: dict[str, type[Objective]] = {
    "simclr": SimCLR,
    "supcon": SupCon,
    "debiased": Debiased,
    "byol": BYOL,
    "clip": CLIP,
    "siglip": SigLIP,
    "logistic": Logistic,
    "direct": Direct,
    "spectral": Spectral,
    "cca": LinearCCA,
}
