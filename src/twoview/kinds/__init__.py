"""Kinds of data. Each owns its preprocessing, views, default encoder and simple baseline."""

from dataclasses import fields
from typing import Any

from twoview.data.items import Items
from twoview.errors import InputError, choose
from twoview.kinds.base import Kind, Wish
from twoview.kinds.image.kind import Image
from twoview.kinds.image.pretrained import PretrainedImage
from twoview.kinds.signal import Signal
from twoview.kinds.table.kind import Table
from twoview.kinds.table.sparse import SparseTable
from twoview.kinds.text.kind import Text
from twoview.kinds.text.pretrained import PretrainedText

# The first that claims the data gets it.
KINDS: list[type[Kind]] = [PretrainedImage, Image, PretrainedText, Text, Signal, SparseTable, Table]


def kind_for(items: Items, wish: Wish) -> type[Kind]:
    names = dict.fromkeys(["auto", *(kind.name for kind in KINDS)])
    choose("kind", wish.kind, names)
    for kind in KINDS:
        if wish.kind in ("auto", kind.name) and kind.claims(items, wish):
            return kind
    what = f"an array of shape {(len(items), *items.shape)}" if items.shape else items.form
    if wish.kind != "auto":
        raise InputError(f"The data ({what}) cannot be read as kind {wish.kind!r}: try auto.")
    raise InputError(
        f"The data is {what}, which may be images (n, height, width[, channels]) "
        "or signals (n, channels, steps): set kind to image or signal."
    )


def to_json(kind: Kind) -> dict[str, Any]:
    return {"class": type(kind).__name__} | {f.name: getattr(kind, f.name) for f in fields(kind)}


def from_json(saved: dict[str, Any]) -> Kind:
    values = dict(saved)
    return {kind.__name__: kind for kind in KINDS}[values.pop("class")](**values)
