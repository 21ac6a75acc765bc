"""Text through a pretrained transformer, with its own tokeniser, prompt and pooling."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from twoview.aliases import Json, Keys, Rows
from twoview.data.items import Items
from twoview.encoders.base import Code, Encoder
from twoview.encoders.checkpoints import (
    adapting,
    fetching,
    fill_missing,
    published_file,
    quietly,
    require_whole,
    unusable,
)
from twoview.encoders.pretrained import TextBackbone, Tuned, build, config_of
from twoview.errors import InputError, optional
from twoview.kinds.abilities import Example, Sample
from twoview.kinds.base import Request
from twoview.kinds.sparse_views import kept
from twoview.kinds.text.columns import texts_of
from twoview.kinds.text.frozen import padded, token_ids
from twoview.kinds.text.kind import VIEWS, Documents, Text
from twoview.kinds.text.words import PIECE

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
_E5 = re.compile(r"e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)
_TRIED = ["A short sentence.", "Another one, with Rather More words in it than the first."]


@lru_cache(1)
def _download(name: str) -> tuple[Any, Json, list[str]]:
    """The sentence model, its transformer's configuration, and the weights that were missing."""
    library = optional("sentence_transformers", "pretrained")
    with fetching(name), quietly():
        source = library.SentenceTransformer(name, device="cpu", trust_remote_code=False)
    model = getattr(source.float().eval()[0], "auto_model", None)
    if model is None or hasattr(model.config, "vision_config"):
        family = type(source[0]).__name__ if model is None else model.config.model_type
        raise InputError(unusable(name, family, "text"))
    with adapting(name, model.config.model_type, "text"), quietly():
        place = model.name_or_path
        [first, *_] = published_file(place, "modules.json") or [{"path": ""}]
        # sentence-transformers does not pass on which weights it had to make up.
        _, report = type(model).from_pretrained(
            place, subfolder=first["path"], output_loading_info=True
        )
    part = {"_part": "encoder"} if type(model).__name__.endswith("EncoderModel") else {}
    return source, config_of(model) | part, report["missing_keys"]


def _prompts(name: str, paired: bool) -> tuple[str, str]:
    """For the first view, and for the second."""
    source = _download(name)[0]
    prompts = {key: text for key, text in source.prompts.items() if text}
    if not prompts and _E5.search(name):  # Its model card asks for these, but it declares none
        return "query: ", "passage: "
    usual = prompts.get(source.default_prompt_name, "")
    second = prompts.get("document") or prompts.get("passage")
    if paired and (second or "query" in prompts):
        return prompts.get("query", usual), second or usual
    return usual, usual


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
        (source, config, missing), vocabulary = _download(name), cls.vocabulary(items, request, 0)
        fill_missing(source[0].auto_model, missing, torch.nan)
        with adapting(name, config["model_type"], "text"):
            sample = texts_of(items.sample(200), vocabulary["columns"]).to_pylist()
            lengths = [len(ids) for ids in source.tokenizer(sample, truncation=True)["input_ids"]]
            kind = cls(
                network=name,
                views=request.pick_views(VIEWS, "none" if request.paired else "split"),
                config=config,
                tokeniser=source.tokenizer.backend_tokenizer.to_str(),
                prompt=_prompts(name, request.paired)[0],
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
            require_whole(name, ours, missing)
            fill_missing(source[0].auto_model, missing, 0)
            theirs = source.encode(_TRIED, prompt=kind.prompt, convert_to_tensor=True)
            if torch.cosine_similarity(ours, theirs).min() < 0.999:
                raise ValueError("it has modules that twoview cannot reproduce")
        return kind

    def twin(self, items: Items, request: Request) -> Self | None:
        found = super().twin(items, request)
        return found and replace(found, prompt=_prompts(self.network, True)[1])

    def describe(self) -> str:
        prompt = f" after {self.prompt!r}" if self.prompt else ""
        reads = f"reads the first {self.longest:,} tokens{prompt}"
        return f"{super().describe()}; {self.network}, which {reads}"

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
            source = _download(self.network)[0]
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
