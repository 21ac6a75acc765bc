"""Objectives. Each has its heads, loss, chance level, critic and defaults."""

from twoview.errors import InputError, choose
from twoview.objectives.base import Objective
from twoview.objectives.byol import BYOL
from twoview.objectives.linear import LinearCCA
from twoview.objectives.own import OwnLabelledLoss, OwnLoss, parameters_of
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
_OWN: dict[str, type[Objective]] = {"own loss": OwnLoss, "own labelled loss": OwnLabelledLoss}


def named(given: object) -> tuple[str, type[Objective]]:
    """The name that a run knows it by, and the class, for a name, a subclass or a loss function."""
    if isinstance(given, type):
        if not issubclass(given, Objective):
            raise InputError(f"Give a subclass of Objective, or {given.__name__}() as a loss.")
        name = next((name for name, known in OBJECTIVES.items() if known is given), None)
        return name or given.__name__ + "'" * (given.__name__ in OBJECTIVES), given
    if callable(given):
        name = "own labelled loss" if [*parameters_of(given)][1:2] == ["labels"] else "own loss"
        return name, _OWN[name]
    return str(given), choose("objective", given, {"auto": SimCLR} | OBJECTIVES)


def saved_as(name: str, given: object) -> type[Objective] | None:
    """The class of a run's objective: a known one, or the user's own."""
    return given if isinstance(given, type) else (OBJECTIVES | _OWN).get(name)
