"""all-MiniLM-L6-v2, frozen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from twoview.aliases import Rows
from twoview.data.items import Items
from twoview.encoders.base import Weights
from twoview.encoders.frozen import Bert
from twoview.encoders.hub import fetch
from twoview.kinds.base import AnyKind
from twoview.kinds.frozen import Frozen
from twoview.kinds.text.columns import texts_of

if TYPE_CHECKING:
    from tokenizers import Tokenizer

LONGEST, BATCH_TOKENS = 256, 1024
TOKEN_OPERATIONS = 23e6


@lru_cache(2)
def _tokeniser(saved: str, longest: int) -> "Tokenizer":
    from tokenizers import Tokenizer

    tokeniser = Tokenizer.from_str(saved)
    tokeniser.no_padding()
    tokeniser.enable_truncation(longest)
    return tokeniser


def token_ids(saved: str, longest: int, texts: list[str]) -> list[list[int]]:
    cut = [text[: 30 * longest] for text in texts]
    return [one.ids for one in _tokeniser(saved, longest).encode_batch_fast(cut)]


def padded(ids: list[list[int]]) -> Tensor:
    found = [torch.tensor(one, dtype=torch.int64) for one in ids]
    return nn.utils.rnn.pad_sequence(found, batch_first=True, padding_value=-1)


@dataclass(frozen=True)
class FrozenText(Frozen):
    model: ClassVar[str] = "sentence-transformers/all-MiniLM-L6-v2"
    input_name: ClassVar[str] = "tokens"

    columns: list[str]
    tokeniser: str
    longest: int
    typical: int

    @classmethod
    def fit(cls, kind: AnyKind, items: Items, operations: float) -> tuple[Self, Bert]:
        weights, tokeniser = fetch(cls.model, "model.safetensors", "tokenizer.json")
        found = cls(kind.inputs, tokeniser.read_text("utf-8"), LONGEST, 0)
        typical = round(np.mean([*map(len, found._ids(items.sample(200)))]))
        used = {
            n: w
            for n, w in load_file(weights).items()
            if w.is_floating_point() and "pooler" not in n
        }
        return replace(found, typical=typical), Bert(used)

    def network(self, weights: Weights) -> Bert:
        return Bert(weights)

    @property
    def operations(self) -> float:
        return self.typical * TOKEN_OPERATIONS

    def describe(self) -> str:
        return f"{self.model} on the first {self.longest} tokens"

    def empty(self, items: Items) -> int:
        return int(texts_of(items, self.columns).to_pylist().count(""))

    def _ids(self, items: Items) -> list[list[int]]:
        return token_ids(self.tokeniser, self.longest, texts_of(items, self.columns).to_pylist())

    def batches(self, items: Items) -> Iterator[tuple[Rows, Tensor]]:
        ids = self._ids(items)
        lengths = np.array([*map(len, ids)])
        order = np.argsort(lengths, kind="stable")
        starts = np.flatnonzero(np.diff(np.cumsum(lengths[order]) // BATCH_TOKENS)) + 1
        for rows in np.split(order, starts):
            yield rows, padded([ids[row] for row in rows])

    def to_export(self, items: Items) -> Tensor:
        return padded(self._ids(items))

    def export_example(self, count: int, generator: torch.Generator) -> tuple[Tensor, list[int]]:
        tokens = torch.randint(20, (count, count + 9), generator=generator)
        tokens[0, -2:] = -1
        return tokens, [0, 1]
