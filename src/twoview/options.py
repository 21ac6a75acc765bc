"""Every option, once. The estimator and the command line are both made from this class."""

import ast
import inspect
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache
from itertools import pairwise
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from cyclopts import Parameter

from twoview.errors import InputError, choose

Embedding = Literal["auto", "fast", "direct", "landmark", "eigen"]
Precision = Literal["auto", "float32", "bfloat16"]
# Code can be passed from Python only. The command line fills in the name.
NameOrCode = Annotated[
    str | Callable[..., Any],
    Parameter(n_tokens=1, converter=lambda _, t: t[0].value, metavar="NAMES"),
]

Names = Annotated[
    str | Sequence[str] | None, Parameter(n_tokens=1, converter=lambda _, t: t[0].value)
]
Files = Annotated[
    Path | str | Sequence[Path | str] | None,
    Parameter(
        n_tokens=1,
        allow_repeating=True,
        metavar="FILE",
        converter=lambda _, t: [one.value for one in t],
    ),
]
Target = Literal["auto", "classes", "numbers"]

_LEAST_COUNTS = {
    "dim": 1,
    "image_size": 4,
    "batch_size": 2,
    "chunk_size": 1,
    "steps": 0,
    "random_state": 0,
}
# These say where and how loudly a run happens, not what it learns.
_INCIDENTAL = {
    *("embedding", "review", "device", "run_dir", "resume", "overwrite"),
    *("report", "verbose", "tensorboard", "callback"),
}


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    kind: str = "auto"
    """What the items are: auto, image, text, audio, table or signal."""
    objective: NameOrCode = "auto"
    """auto, simclr, supcon, debiased, byol, clip, siglip, logistic, direct, spectral or cca.
    From Python, also a loss function or a subclass of Objective."""
    encoder: NameOrCode = "auto"
    """auto, scratch (no download), pretrained, a built-in, or a timm or Hugging Face name."""
    views: NameOrCode = "auto"
    """A preset of the kind. For images: photo, faithful, overhead, simclr, simclr-cifar, byol.
    For sounds: sound, faithful. From Python, also a torchvision transform, or a function of an
    item and a generator."""
    pair_kind: str = "auto"
    """The kind of the second view of paired data."""
    pair_encoder: NameOrCode = "auto"
    """The encoder of the second view. By default that of the first, where it fits."""
    preset: str | None = None
    """A paper's whole recipe, such as simclr-cifar or byol-imagenet."""
    embedding: Embedding = "auto"
    """Which vectors to give: fast is the contrastive part alone. Changing it needs no new fit."""
    target: Annotated[Target, Parameter(parse=False)] = "auto"
    """Whether labels are classes or numbers."""
    review: Annotated[float | None, Parameter(parse=False)] = None
    """The share of predictions to mark unsure, such as 0.1. By default, those that need a look."""
    dim: int | None = None
    """The length of the vectors."""
    image_size: int | None = None
    """The side, in pixels, at which images are embedded."""
    window: float | None = None
    """Cut recordings into items of this many steps, or sounds into this many seconds."""
    stride: float | None = None
    """The distance between the starts of windows. By default they do not overlap."""
    sample_rate: Annotated[float | None, Parameter(parse=False)] = None
    """In hertz. It says that arrays are sounds."""
    temperature: float | None = None
    """Lower keeps fine distinctions; higher keeps broad ones."""
    class_prior: float | None = None
    """For debiased: the chance that two random items share a class."""
    learning_rate: float | None = None
    """The encoder's peak rate. The heads' rate is scaled with it."""
    batch_size: int | None = None
    """Pairs in a step, over all processes."""
    chunk_size: int | None = None
    """Pairs whose activations are held at once. The whole batch still supplies negatives."""
    steps: int | None = None
    """Train for this many steps. 0 leaves a pretrained encoder frozen."""
    epochs: float | None = None
    """Train for this many passes over the data."""
    max_time: float | None = None
    """Train for about this many seconds, which include a pretrained member's pass."""
    precision: Precision = "auto"
    """The arithmetic of training. Embedding is always in float32."""
    device: str = "auto"
    """auto, cpu, mps, cuda or cuda:N."""
    run_dir: Annotated[Path | str | None, Parameter(parse=False)] = None
    """A folder for checkpoints and the finished run."""
    resume: bool = False
    """Go on from the run folder's checkpoint, if it has one."""
    overwrite: bool = False
    """Replace a run that is already in the folder."""
    random_state: Annotated[int | None, Parameter(name=["--seed", "--random-state"])] = 0
    """The seed of every random choice."""
    report: Annotated[bool, Parameter(negative="--no-report")] = True
    """Write report.html, which shows samples of the data."""
    verbose: Annotated[bool, Parameter(negative="--quiet")] = True
    """Print what was read and chosen, the progress and the verdict."""
    tensorboard: Path | str | None = None
    """A folder for TensorBoard's event files."""
    callback: Annotated[Callable[[dict[str, float]], Any] | None, Parameter(parse=False)] = None
    """Called with each step's metrics."""

    def _values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Options)}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the data."""

    columns: Names = None
    """The columns to learn from, with commas between them. By default, all that suit."""
    pair: Annotated[Any, Parameter(n_tokens=1, converter=lambda _, t: Path(t[0].value))] = None
    """A file or folder with the second view of each item."""
    pair_columns: Names = None
    """The columns of the second view."""
    id: str | None = None
    """The column that names each item. By default, one called id."""
    label: str | None = None
    """The column of labels. Blank cells are unlabelled."""
    labels: Files = None
    """A file with the columns id and label, or several. They override class folders."""
    target: Target = "auto"
    """Whether labels are classes or numbers."""
    groups: str | None = None
    """A column whose equal values, such as one patient's, stay on one side of every split."""
    same: str | None = None
    """A column whose equal values mark items as similar."""
    sample_rate: float | None = None
    """In hertz. It says that arrays are sounds."""
    encoding: str = "utf-8"
    """The encoding of text files."""

    @property
    def label_files(self) -> list[Path | str]:
        given = self.labels or []
        return [given] if isinstance(given, str | os.PathLike) else [*given]


@cache
def descriptions(described: type) -> dict[str, tuple[str, str]]:
    """For each field, its default as it is written and the docstring below it."""
    found = {}
    with suppress(OSError):  # The source is absent from a frozen program
        [node] = ast.parse(inspect.getsource(described)).body
        for field, after in pairwise(ast.iter_child_nodes(node)):
            if isinstance(field, ast.AnnAssign) and field.value and isinstance(after, ast.Expr):
                text = " ".join(ast.literal_eval(after.value).split())
                found[ast.unparse(field.target)] = ast.unparse(field.value), text
    return found


def with_parameters(docstring: str | None, described: type) -> str:
    """The docstring, followed by an entry for each field of `described`."""
    entries = descriptions(described).items()
    return (docstring or "") + "".join(
        f"{name} : default {default}\n        {text}\n    " for name, (default, text) in entries
    )


def require_share(review: object) -> None:
    if review is not None and not (isinstance(review, Real) and 0 <= float(review) <= 1):
        raise InputError(f"review must be a share from 0 to 1, such as 0.1, not {review!r}.")


def checked(given: Options) -> Options:
    """A copy in plain Python types, or an error that names the option at fault."""
    values = given._values()
    for name, least in _LEAST_COUNTS.items():
        if (value := values[name]) is not None:
            if not isinstance(value, Integral) or int(value) < least:
                raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
            values[name] = int(value)
    for name in (
        "temperature",
        "learning_rate",
        "epochs",
        "max_time",
        "window",
        "stride",
        "sample_rate",
    ):
        if (value := values[name]) is not None:
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                raise InputError(f"{name} must be a positive number, not {value!r}.")
            values[name] = float(value)
    if given.class_prior is not None and not 0 <= given.class_prior < 1:
        raise InputError(f"class_prior must be at least 0 and below 1, not {given.class_prior}.")
    require_share(given.review)
    budgets = [name for name in ("steps", "epochs", "max_time") if values[name] is not None]
    if len(budgets) > 1:
        raise InputError(f"Both {budgets[0]} and {budgets[1]} set the budget: give only one.")
    if given.stride and not given.window:
        raise InputError("stride is the distance between windows: give window as well.")
    if given.resume and not given.run_dir:
        raise InputError("resume needs run_dir, the folder that holds the checkpoints.")
    choose("embedding", given.embedding, dict.fromkeys(get_args(Embedding)))
    choose("target", given.target, dict.fromkeys(get_args(Target)))
    choose("precision", given.precision, dict.fromkeys(get_args(Precision)))
    for name in ("encoder", "pair_encoder"):
        values[name] = str(values[name]) if isinstance(values[name], Path) else values[name]
    return Options(**values)


def saved(options: Options) -> dict[str, Any]:
    """The options that decide what a run learns. Code is not saved, only that it was given."""
    return {
        name: "custom" if callable(value) else value
        for name, value in options._values().items()
        if name not in _INCIDENTAL
    }
