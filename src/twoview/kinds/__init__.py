"""Kinds of data. Each owns its preprocessing, views, default encoder and simple baseline."""

from twoview.data.items import Items
from twoview.errors import InputError, choose
from twoview.kinds.audio.kind import Audio
from twoview.kinds.base import AnyKind, Request
from twoview.kinds.image.kind import Image
from twoview.kinds.image.pretrained import PretrainedImage
from twoview.kinds.signal.kind import Signal
from twoview.kinds.table.kind import Table
from twoview.kinds.table.sparse import SparseTable
from twoview.kinds.text.kind import Text
from twoview.kinds.text.pretrained import PretrainedText

# By the name under which a run saves them. The first that claims the data gets it.
KINDS: dict[str, type[AnyKind]] = {
    "audio": Audio,
    "pretrained image": PretrainedImage,
    "image": Image,
    "pretrained text": PretrainedText,
    "text": Text,
    "signal": Signal,
    "sparse table": SparseTable,
    "table": Table,
}


def kind_for(items: Items, request: Request) -> type[AnyKind]:
    names = dict.fromkeys(["auto", *(kind.name for kind in KINDS.values())])
    choose("kind", request.kind, names)
    for kind in KINDS.values():
        if request.kind in ("auto", kind.name) and kind.claims(items, request):
            return kind
    what = f"an array of shape {(len(items), *items.shape)}" if items.shape else items.form
    if request.kind != "auto":
        raise InputError(f"The data ({what}) cannot be read as kind {request.kind!r}: try auto.")
    raise InputError(
        f"The data is {what}, which may be images (n, height, width[, channels]) "
        "or signals (n, channels, steps): set kind to image or signal."
    )


def has_pretrained(name: str) -> bool:
    return any(kind.pretrained and kind.name == name for kind in KINDS.values())
