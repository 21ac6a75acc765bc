"""SciPy sparse matrices, whose rows are treated like bags of words."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from twoview.aliases import Json, Keys, Rows
from twoview.data.items import Items
from twoview.encoders.bags import BagNet, Bags, Padded
from twoview.encoders.base import Code, Encoder
from twoview.errors import InputError
from twoview.kinds.abilities import Example, Sample
from twoview.kinds.base import Kind, Request, hashes
from twoview.kinds.sparse_views import bag_defaults, thinned, unit_rows

DENSE_COLUMNS = 2000  # Up to here a sparse matrix is an ordinary table
MAX_USED_COLUMNS = 200_000


@dataclass(frozen=True, kw_only=True)
class SparseTable(Kind[csr_array]):
    name: ClassVar[str] = "table"

    total: int
    used: list[int]  # The commonest columns
    width: int

    @classmethod
    def claims(cls, items: Items, request: Request) -> bool:
        return (
            items.form == "sparse"
            and items.shape[0] > DENSE_COLUMNS
            and request.encoder != "custom"
        )

    @classmethod
    def fit(cls, items: Items, request: Request) -> Self:
        columns, counts = np.unique(items.values.nonzero()[1], return_counts=True)
        allowed = ~np.isin(np.char.add("x", columns.astype(str)), [*items.excluded])
        columns, counts = columns[allowed], counts[allowed]
        if not len(columns):
            raise InputError("The sparse matrix holds only zeros.")
        return cls(
            network=request.pick_encoder("bag"),
            views=request.pick_views(
                ("split", "dropout"), "dropout" if request.paired else "split"
            ),
            total=items.shape[0],
            used=sorted(columns[np.argsort(-counts, kind="stable")[:MAX_USED_COLUMNS]].tolist()),
            width=request.dim or 128,
        )

    @property
    def column_count(self) -> int:
        return self.total

    @property
    def feature_names(self) -> list[str]:
        return []

    @property
    def inputs(self) -> list[str]:
        return [f"x{at}" for at in self.used]

    def describe(self) -> str:
        return f"sparse rows, {len(self.used):,} columns in use; views {self.views!r}"

    def defaults(self, request: Request, count: int) -> Json:
        return bag_defaults(count, [0.5])

    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        return BagNet(len(self.used), self.width, 1)

    def prepare(self, items: Items) -> csr_array:
        if items.form not in ("sparse", "array") or items.shape != (self.total,):
            raise InputError(f"Expected a matrix of {self.total:,} columns, as in fit.")
        matrix = csr_array(items.values)[:, self.used].astype(np.float32)
        matrix.sum_duplicates()
        np.nan_to_num(matrix.data, copy=False, posinf=0, neginf=0)
        matrix.eliminate_zeros()
        return unit_rows(matrix)

    def unknown(self, prepared: csr_array) -> int:
        return int((np.diff(prepared.indptr) == 0).sum())

    def fingerprints(self, prepared: csr_array) -> Keys:
        entries = np.stack([prepared.indices.astype(np.int32), prepared.data.view(np.int32)], 1)
        return hashes(entries[start:end].tobytes() for start, end in pairwise(prepared.indptr))

    def plain(self, prepared: csr_array, rows: Rows) -> Bags:
        return Bags.of(prepared[rows])

    def view(self, prepared: csr_array, rows: Rows, keys: Keys) -> Bags:
        return Bags.of(thinned(prepared[rows], keys, self.views))

    def item(self, items: Items, row: int) -> object:
        return items.values[[row]].toarray()[0]

    def simple(self, prepared: csr_array, rows: Rows) -> csr_array:
        return prepared[rows]

    def sample(
        self, items: Items, prepared: csr_array, row: int, key: Keys | None = None
    ) -> Sample:
        found = prepared[[row]] if key is None else thinned(prepared[[row]], key, self.views)
        return Sample("columns " + ", ".join(str(self.used[at]) for at in found.indices[:40]))

    def to_export(self, prepared: csr_array, rows: Rows) -> dict[str, Tensor]:
        return Padded.of(prepared[rows])._asdict()

    def from_export(self, *inputs: Tensor) -> Padded:
        return Padded(*inputs)

    def export_example(self, count: int, generator: torch.Generator) -> Example:
        return Padded.example(count, len(self.used), generator)._asdict(), [0, 1]

    def outside_export(self) -> str:
        return "Scale each row to length 1 and list its entries: model.onnx_inputs does it."
