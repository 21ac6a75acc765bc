"""Text as a bag of subwords, trained from scratch. Two views are a random split of the words."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array
from torch import Tensor

from twoview.aliases import Floats, Json, Keys, Rows
from twoview.data.columns import meaning_columns
from twoview.data.items import Items
from twoview.encoders.bags import BagNet, Bags, Padded
from twoview.encoders.base import Batch, Code, Encoder
from twoview.errors import InputError, some
from twoview.kinds.abilities import Example, Sample
from twoview.kinds.base import Kind, Request, hashes
from twoview.kinds.sparse_views import bag_defaults, thinned, unit_rows
from twoview.kinds.text.columns import text_columns, texts_of
from twoview.kinds.text.frozen import FrozenText
from twoview.kinds.text.words import count_words, grams, spellings, subwords

MAX_WORDS, MAX_GRAMS = 40_000, 30_000
VOCABULARY_SAMPLE = 200_000
VIEWS = ("split", "dropout")


class Documents(NamedTuple):
    texts: pa.Array
    words: list[str]
    weights: csr_array  # TF-IDF, (documents, words)
    subwords: csr_array  # (words, rows of the encoder's table)


def _is_text(items: Items) -> bool:
    texts, others = meaning_columns(items, "text")
    return items.form == "texts" or len(texts) >= max(len(others), 1)


@dataclass(frozen=True, kw_only=True)
class Text(Kind[Documents]):
    name: ClassVar[str] = "text"
    contrastive_weight: ClassVar[float] = 0.52
    simple_name: ClassVar[str] = "TF-IDF"
    part: ClassVar[int] = 1 << 15
    copy_limits: ClassVar[tuple[float, float]] = 0.37, 0.4

    columns: list[str]
    left_out: list[str]
    words: list[str]
    rarity: list[float]  # Inverse document frequencies, the last for unknown words
    grams: list[str]
    width: int = 0
    parts: int = 1

    @classmethod
    def claims(cls, items: Items, request: Request) -> bool:
        return _is_text(items) or (request.kind == cls.name and items.form == "table")

    @staticmethod
    def sources(items: Items) -> Json:
        columns = text_columns(items)
        present = items.values.column_names if items.form == "table" else []
        return {"columns": columns, "left_out": [name for name in present if name not in columns]}

    @classmethod
    def vocabulary(cls, items: Items, request: Request, most_grams: int) -> Json:
        sides = [
            items,
            *([request.partner] if request.partner and _is_text(request.partner) else []),
        ]
        texts = [texts_of(side.sample(VOCABULARY_SAMPLE), text_columns(side)) for side in sides]
        counts, words = count_words(pa.concat_arrays(texts))
        if not words:
            raise InputError("The texts hold no words: check which column was chosen.")
        documents = np.bincount(counts.indices, minlength=len(words))
        order = np.argsort(-documents, kind="stable")
        # In a corpus of any size, a word seen once is known better by its subwords.
        kept = order[: min(max((documents > 1).sum(), 2000), MAX_WORDS)]
        shared = Counter(g for at in order[: 100_000 * bool(most_grams)] for g in grams(words[at]))
        rarity = 1 + np.log((1 + counts.shape[0]) / (1 + np.append(documents[kept], 1)))
        return cls.sources(items) | {
            "words": [words[at] for at in kept],
            "rarity": rarity.round(3).tolist(),
            "grams": [gram for gram, count in shared.most_common(most_grams) if count > 1],
        }

    @classmethod
    def fit(cls, items: Items, request: Request) -> Self:
        if request.encoder == "custom":
            raise InputError("A module as encoder takes float batches, which text is not.")
        parts = 1 if request.paired or request.ratio else 2
        return cls(
            network=request.pick_encoder("bag"),
            views=request.pick_views(VIEWS, "dropout" if request.paired else "split"),
            width=-(-(request.dim or 128 + 128 * parts) // parts) * parts,
            parts=parts,
            **cls.vocabulary(items, request, MAX_GRAMS),
        )

    def twin(self, items: Items, request: Request) -> Self | None:
        return replace(self, **self.sources(items)) if _is_text(items) else None

    def describe(self) -> str:
        source = f" from {some(self.columns)}" if self.columns else ""
        left_out = f" (left out: {some(self.left_out, 20)})" if self.left_out else ""
        return f"text{source}{left_out}, {len(self.words):,} words; views {self.views!r}"

    @property
    def inputs(self) -> list[str]:
        return self.columns

    @property
    def frozen(self) -> type[FrozenText]:
        return FrozenText

    def defaults(self, request: Request, count: int) -> Json:
        # One part keeps fine distinctions and the other broad topics.
        temperatures = [0.15] if request.paired else [1.0] if request.ratio else [0.2, 2.5]
        return bag_defaults(count, temperatures)

    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        return BagNet(len(self.words) + len(self.grams), self.width, self.parts)

    @cached_property
    def _rows(self) -> tuple[dict[str, int], dict[str, int]]:
        words = {word: at for at, word in enumerate(self.words)}
        return words, {gram: at for at, gram in enumerate(self.grams, len(words))}

    def prepare(self, items: Items) -> Documents:
        texts = texts_of(items, self.columns)
        weights, words = count_words(texts)
        known = [self._rows[0].get(word, -1) for word in words]
        rarity = np.array(self.rarity, np.float32)[known]
        weights.data = (1 + np.log(weights.data)) * rarity[weights.indices]
        return Documents(texts, words, unit_rows(weights), subwords(words, *self._rows))

    def unknown(self, prepared: Documents) -> int:
        return int((prepared.weights @ np.diff(prepared.subwords.indptr) == 0).sum())

    def fingerprints(self, prepared: Documents) -> Keys:
        return hashes(prepared.texts.cast(pa.large_binary()).to_pylist())

    def plain(self, prepared: Documents, rows: Rows) -> Batch:
        return Bags.of(prepared.weights[rows], prepared.subwords)

    def view(self, prepared: Documents, rows: Rows, keys: Keys) -> Batch:
        return Bags.of(thinned(prepared.weights[rows], keys, self.views), prepared.subwords)

    def item(self, items: Items, row: int) -> str:
        return str(texts_of(items.take(np.array([row])), self.columns)[0])

    def simple(self, prepared: Documents, rows: Rows) -> csr_array:
        return unit_rows(prepared.weights[rows] @ prepared.subwords[:, : len(self.words)])

    def likeness(self, prepared: Documents, rows: Rows) -> Floats:
        return spellings(prepared.texts.take(rows))

    def sample(
        self, items: Items, prepared: Documents, row: int, key: Keys | None = None
    ) -> Sample:
        if key is None:
            return Sample(prepared.texts[row].as_py())
        kept = thinned(prepared.weights[[row]], key, self.views).indices
        return Sample(" ".join(prepared.words[at] for at in kept[:200]))

    def to_export(self, prepared: Documents, rows: Rows) -> dict[str, Tensor]:
        return Padded.of(prepared.weights[rows] @ prepared.subwords)._asdict()

    def from_export(self, *inputs: Tensor) -> Batch:
        return Padded(*inputs)

    def export_example(self, count: int, generator: torch.Generator) -> Example:
        return Padded.example(count, len(self.words) + len(self.grams), generator)._asdict(), [0, 1]

    def outside_export(self) -> str:
        return "Split each text into words and subwords and weigh them: model.onnx_inputs does it."
