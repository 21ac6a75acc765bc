"""SciPy sparse matrices, whose rows are treated like bags of words."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from twoview.data.items import Items, Rows
from twoview.draws import Keys
from twoview.encoders.bags import BagNet, Bags, Padded
from twoview.encoders.base import Code, Encoder
from twoview.errors import InputError
from twoview.kinds.base import Kind, Sample, Wish, hashes
from twoview.kinds.sparse_views import thinned, unit_rows

DENSE_COLUMNS = 2000  # Up to here a sparse matrix is an ordinary table
MAX_USED_COLUMNS = 200_000


@dataclass(frozen=True, kw_only=True)
class SparseTable(Kind):
    name: ClassVar[str] = "table"
    reduced_name: ClassVar[str] = "LSA"

    total: int
    used: list[int]  # The commonest columns
    width: int

    @classmethod
    def claims(cls, items: Items, wish: Wish) -> bool:
        return (
            items.form == "sparse" and items.shape[0] > DENSE_COLUMNS and wish.encoder != "custom"
        )

    @classmethod
    def fit(cls, items: Items, wish: Wish) -> Self:
        columns, counts = np.unique(items.values.nonzero()[1], return_counts=True)
        if not len(columns):
            raise InputError("The sparse matrix holds only zeros.")
        return cls(
            network=wish.pick_encoder("bag"),
            views=wish.pick_views(("split", "dropout"), "dropout" if wish.paired else "split"),
            total=items.shape[0],
            used=sorted(columns[np.argsort(-counts, kind="stable")[:MAX_USED_COLUMNS]].tolist()),
            width=wish.dim or 128,
        )

    @property
    def column_count(self) -> int:
        return self.total

    def describe(self) -> str:
        return f"sparse rows, {len(self.used):,} columns in use; views {self.views!r}"

    def defaults(self, wish: Wish, count: int) -> dict[str, Any]:
        steps = round(np.clip(20 * count / 512, 150, 4000))
        return {"head": "none", "temperatures": [0.5], "batch_size": 512, "steps": steps}

    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        return BagNet(len(self.used), self.width, 1)

    def prepare(self, items: Items) -> Any:
        if items.form not in ("sparse", "array") or items.shape != (self.total,):
            raise InputError(f"Expected a matrix of {self.total:,} columns, as in fit.")
        matrix = csr_array(items.values)[:, self.used].astype(np.float32)
        matrix.sum_duplicates()
        np.nan_to_num(matrix.data, copy=False, posinf=0, neginf=0)
        matrix.eliminate_zeros()
        return unit_rows(matrix)

    def unknown(self, prepared: Any) -> int:
        return int((np.diff(prepared.indptr) == 0).sum())

    def fingerprints(self, prepared: Any) -> Keys:
        entries = np.stack([prepared.indices.astype(np.int32), prepared.data.view(np.int32)], 1)
        return hashes(entries[start:end].tobytes() for start, end in pairwise(prepared.indptr))

    def plain(self, prepared: Any, rows: Rows) -> Bags:
        return Bags.of(prepared[rows])

    def view(self, prepared: Any, rows: Rows, keys: Keys) -> Bags:
        return Bags.of(thinned(prepared[rows], keys, self.views))

    def item(self, items: Items, row: int) -> Any:
        return items.values[[row]].toarray()[0]

    def simple(self, prepared: Any, rows: Rows) -> Any:
        return prepared[rows]

    def sample(self, items: Items, prepared: Any, row: int, key: Keys | None = None) -> Sample:
        found = prepared[[row]] if key is None else thinned(prepared[[row]], key, self.views)
        return Sample("columns " + ", ".join(str(self.used[at]) for at in found.indices[:40]))

    def to_export(self, prepared: Any, rows: Rows) -> dict[str, Tensor]:
        return Padded.of(prepared[rows])._asdict()

    def from_export(self, *inputs: Tensor) -> Any:
        return Padded(*inputs)

    def export_example(
        self, count: int, generator: torch.Generator
    ) -> tuple[dict[str, Tensor], list[int]]:
        return Padded.example(count, len(self.used), generator)._asdict(), [0, 1]

    def outside_export(self) -> str:
        return "Scale each row to length 1 and list its entries: model.onnx_inputs does it."
