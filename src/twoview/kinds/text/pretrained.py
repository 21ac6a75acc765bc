"""Text through a pretrained transformer, with its own tokeniser, prompt and pooling."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from twoview.aliases import Json, Keys, Rows
from twoview.data.items import Items
from twoview.encoders.base import Code, Encoder
from twoview.encoders.pretrained import TextBackbone, Tuned, build, config_of, fetching
from twoview.errors import InputError, optional
from twoview.kinds.abilities import Example, Sample
from twoview.kinds.base import Request
from twoview.kinds.sparse_views import kept
from twoview.kinds.text.columns import texts_of
from twoview.kinds.text.frozen import padded, token_ids
from twoview.kinds.text.kind import VIEWS, Documents, Text
from twoview.kinds.text.words import PIECE

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
_TRIED = ["A short sentence.", "Another one, with Rather More words in it than the first."]


@lru_cache(1)
def _download(name: str) -> Any:
    library = optional("sentence_transformers", "pretrained")
    optional("transformers", "pretrained").logging.disable_progress_bar()
    with fetching(name):
        return (
            library.SentenceTransformer(name, device="cpu", trust_remote_code=False).float().eval()
        )


def _dense_layers(source: Any) -> list[Any]:
    return [module for module in source if type(module).__name__ == "Dense"]


@dataclass(frozen=True, kw_only=True)
class PretrainedText(Text):
    pretrained: ClassVar[bool] = True
    part: ClassVar[int] = 4096

    config: Json
    tokeniser: str
    prompt: str
    longest: int
    typical: int  # Tokens in a text
    pooling: str
    dense: list[list[int]]  # Each layer's inputs and outputs, and whether it has a bias and tanh

    @classmethod
    def claims(cls, items: Items, request: Request) -> bool:
        return request.encoder not in ("auto", "bag", "custom") and super().claims(items, request)

    @classmethod
    def fit(cls, items: Items, request: Request) -> Self:
        name = DEFAULT if request.encoder == "pretrained" else request.encoder
        source, vocabulary = _download(name), cls.vocabulary(items, request, 0)
        with fetching(name):
            sample = texts_of(items.sample(200), vocabulary["columns"]).to_pylist()
            lengths = [len(ids) for ids in source.tokenizer(sample, truncation=True)["input_ids"]]
            kind = cls(
                network=name,
                views=request.pick_views(VIEWS, "none" if request.paired else "split"),
                config=config_of(source[0].auto_model),
                tokeniser=source.tokenizer.backend_tokenizer.to_str(),
                prompt=source.prompts.get(source.default_prompt_name) or "",
                longest=min(source.max_seq_length, 8192),
                typical=int(np.mean(lengths)),
                pooling=str(source[1].pooling_mode),
                dense=[
                    [
                        *d.linear.weight.shape[::-1],
                        d.linear.bias is not None,
                        isinstance(d.activation_function, nn.Tanh),
                    ]
                    for d in _dense_layers(source)
                ],
                width=source.get_embedding_dimension(),
                parts=1 if request.paired or request.ratio or request.pairs == 0 else 2,
                **vocabulary,
            )
            with torch.no_grad():
                ours = kind._backbone(fresh=True).eval()(kind._tokens(_TRIED))
            if (
                torch.cosine_similarity(ours, source.encode(_TRIED, convert_to_tensor=True)).min()
                < 0.999
            ):
                raise InputError(
                    f"{name!r} has modules that twoview cannot reproduce: use another."
                )
        return kind

    def describe(self) -> str:
        return (
            f"{super().describe()}; {self.network}, which reads the first {self.longest:,} tokens"
        )

    def defaults(self, request: Request, count: int) -> Json:
        affordable = (
            2000
            if request.gpu
            else min(2500 // max(self.typical, 8), 150 if request.paired else 50)
        )
        return {
            "head": "none",
            "temperatures": [0.05, 1.0][: self.parts],
            "batch_size": 64,
            "steps": int(np.clip(count / 64, 10, max(affordable, 10))),
            "warmup": 0.1,
        }

    @property
    def item_bytes(self) -> int:
        layers = self.config.get("num_hidden_layers", 12)
        return max(int(self.typical * layers * self.config.get("hidden_size", 768) * 70), 1 << 20)

    def _backbone(self, fresh: bool) -> TextBackbone:
        layers: list[nn.Module] = []
        for inputs, outputs, bias, tanh in self.dense:
            layers += [nn.Linear(inputs, outputs, bool(bias)), nn.Tanh() if tanh else nn.Identity()]
        backbone = TextBackbone(
            build(self.config), self.config, self.pooling, nn.Sequential(*layers)
        )
        if fresh:
            source = _download(self.network)
            backbone.model.load_state_dict(source[0].auto_model.state_dict())
            for ours, theirs in zip(layers[::2], _dense_layers(source), strict=True):
                ours.load_state_dict(theirs.linear.state_dict())
        return backbone

    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        return Tuned(self._backbone(fresh), self.width, self.parts == 2)

    def _tokens(self, texts: list[str]) -> Tensor:
        return padded(
            token_ids(self.tokeniser, self.longest, [self.prompt + text for text in texts])
        )

    def _thinned(self, prepared: Documents, rows: Rows, keys: Keys) -> list[str]:
        texts = prepared.texts.take(rows).to_pylist()
        pieces = [PIECE.findall(text[: 30 * self.longest]) for text in texts]
        lengths = np.array([*map(len, pieces)])
        keeps = np.split(kept(lengths, keys, self.views), np.cumsum(lengths)[:-1])
        return ["".join(compress(*both)).strip() for both in zip(pieces, keeps, strict=True)]

    def unknown(self, prepared: Documents) -> int:
        return int((np.diff(prepared.weights.indptr) == 0).sum())

    def batches(self, prepared: Documents, rows: Rows) -> Iterator[Rows]:
        order = np.argsort(np.diff(prepared.weights.indptr)[rows], kind="stable")
        yield from np.split(order, range(256, len(rows), 256))

    def plain(self, prepared: Documents, rows: Rows) -> Tensor:
        return self._tokens(prepared.texts.take(rows).to_pylist())

    def view(self, prepared: Documents, rows: Rows, keys: Keys) -> Tensor:
        return self._tokens(self._thinned(prepared, rows, keys))

    def sample(
        self, items: Items, prepared: Documents, row: int, key: Keys | None = None
    ) -> Sample:
        if key is None:
            return super().sample(items, prepared, row)
        return Sample(self._thinned(prepared, np.array([row]), key)[0])

    def to_export(self, prepared: Documents, rows: Rows) -> dict[str, Tensor]:
        return {"tokens": self.plain(prepared, rows)}

    def from_export(self, *inputs: Tensor) -> Tensor:
        return inputs[0]

    def export_example(self, count: int, generator: torch.Generator) -> Example:
        tokens = torch.randint(self.config["vocab_size"], (count, count + 6), generator=generator)
        tokens[0, -2:] = -1
        return {"tokens": tokens}, [0, 1]

    def outside_export(self) -> str:
        return f"Tokenise as {self.network} does, and pad with -1: model.onnx_inputs does it."
