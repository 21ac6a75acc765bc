"""The flags that commands share. A command's help shows only those that it uses."""

from dataclasses import field, fields, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from twoview.options import Embedding, Options, Reading, descriptions


def _hiding(options: type, names: str, group: str) -> object:
    """The hidden flags are still taken, so that one line of them can serve every command."""
    flags, texts = [], descriptions(options)
    for one in fields(options):
        shown = (
            Parameter(show=False)
            if one.name in names.split()
            else Parameter(help=texts.get(one.name, ("", ""))[1])
        )
        flags.append((one.name, Annotated[one.type, shown], field(default=one.default)))
    frozen = options is Reading
    subclass = make_dataclass(
        options.__name__, flags, bases=(options,), frozen=frozen, kw_only=True
    )
    subclass.__module__ = __name__  # Or cyclopts takes it for a built-in type
    return Annotated[subclass, Parameter(name="*", group=group)]


Folder = Annotated[Path, Parameter(help="The folder that fit wrote.")]
Data = Annotated[Path, Parameter(help="A folder, a table or an array.")]
Out = Annotated[Path, Parameter(name=["--output", "-o"], help="Where to write.")]
Count = Annotated[int, Parameter(name=["-n", "--count"], help="How many items.")]
Overwrite = Annotated[bool, Parameter(help="Replace the output even if it may hold your labels.")]
Device = Annotated[str, Parameter(help="auto, cpu, mps, cuda or cuda:N.")]
Form = Annotated[Embedding | None, Parameter(help="Which vectors to give, if not the run's own.")]
View = Literal[1, 2]
Side = Annotated[View, Parameter(help="Of paired data: the first view, or the second.")]
_READING = "Reading the data"
How = Annotated[Reading, Parameter(name="*", group=_READING)]
Settings = Annotated[Options, Parameter(name="*", group="Options")]
if TYPE_CHECKING:
    Embedded = Reading
    Searched = Reading
    Labelled = Reading
    Compared = Options
else:
    Embedded = _hiding(Reading, "label labels target same groups pair pair_columns", _READING)
    Searched = _hiding(Reading, "label labels target same groups", _READING)
    Labelled = _hiding(Reading, "same pair pair_columns", _READING)
    Compared = _hiding(Options, "resume overwrite report verbose tensorboard", "Options")
