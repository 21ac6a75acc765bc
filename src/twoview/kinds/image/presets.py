"""Recipes for image views. A model learns to ignore whatever its views vary."""

from typing import NamedTuple


class Recipe(NamedTuple):
    min_area: float = 1.0  # The smallest crop, as a share of the image
    stretch: float = 4 / 3  # The crop's largest change of aspect
    flip: float = 0.0
    degrees: float = 0.0
    jitter: float = 0.8  # The chance that the next four apply
    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    hue: float = 0.0
    grey: float = 0.0
    blur: float = 0.0
    solarise: float = 0.0


class Preset(NamedTuple):
    discards: str
    first: Recipe
    second: Recipe | None = None  # Where the two views differ


def _colour(strength: float, saturation: float, hue: float, **others: float) -> Recipe:
    colours = {"brightness": strength, "contrast": strength, "saturation": saturation, "hue": hue}
    return Recipe(**{"flip": 0.5} | colours | others)


_BYOL = _colour(0.4, 0.2, 0.1, min_area=0.08, grey=0.2)
PRESETS = {
    "photo": Preset(
        "framing, left and right, lighting and some colour",
        _colour(0.3, 0.3, 0.05, min_area=0.4, grey=0.1),
    ),
    "faithful": Preset(
        "framing, a slight tilt and exposure, but not colour or orientation",
        Recipe(min_area=0.55, degrees=10.0, brightness=0.2, contrast=0.2),
    ),
    "overhead": Preset(
        "framing, any rotation or mirroring, and exposure, but not hue",
        _colour(0.2, 0.1, 0.0, min_area=0.4, degrees=180.0),
    ),
    "simclr": Preset(
        "framing, scale, left and right, colour and sharpness",
        _colour(0.8, 0.8, 0.2, min_area=0.08, grey=0.2, blur=0.5),
    ),
    "simclr-cifar": Preset(
        "framing, scale, left and right, and colour",
        _colour(0.4, 0.4, 0.1, min_area=0.08, grey=0.2),
    ),
    "byol": Preset(
        "framing, scale, left and right, colour and sharpness",
        _BYOL._replace(blur=1.0),
        _BYOL._replace(blur=0.1, solarise=0.2),
    ),
}
_TRANSFORMS = {
    "cropping": ("min_area",),
    "flipping": ("flip",),
    "rotation": ("degrees",),
    "brightness and contrast": ("brightness", "contrast"),
    "colour jitter": ("saturation", "hue"),
    "greying": ("grey",),
    "blur": ("blur",),
}


def one_at_a_time(recipe: Recipe) -> dict[str, Recipe]:
    """Each of the recipe's transforms alone, applied to every view."""
    still = Recipe(jitter=1.0)
    recipe = recipe._replace(grey=float(recipe.grey > 0), blur=float(recipe.blur > 0))
    alone = {
        name: still._replace(**{field: getattr(recipe, field) for field in changed})
        for name, changed in _TRANSFORMS.items()
    }
    return {name: single for name, single in alone.items() if single != still}
