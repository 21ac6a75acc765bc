import os
import tempfile
from pathlib import Path

import numpy as np
import pytest

# Set before the hub's client is imported, and inherited by subprocesses: no test downloads.
HUB = tempfile.TemporaryDirectory()
os.environ |= {"HF_HUB_CACHE": HUB.name, "HF_HUB_OFFLINE": "1"}


@pytest.fixture(scope="session", autouse=True)
def tiny_models():
    """Small random networks, cached under the names of the default's frozen encoders."""
    import torch
    from transformers import (
        BertConfig,
        BertModel,
        BertTokenizer,
        Dinov2Config,
        Dinov2Model,
        WhisperConfig,
        WhisperForConditionalGeneration,
    )

    def folder(name):
        home = Path(HUB.name, "models--" + name.replace("/", "--"))
        (home / "refs").mkdir(parents=True)
        (home / "refs" / "main").write_text("0" * 40)
        return home / "snapshots" / ("0" * 40)

    letters = list("abcdefghijklmnopqrstuvwxyz")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters)]
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "initializer_range": 0.1}
    text, image = folder("sentence-transformers/all-MiniLM-L6-v2"), folder("facebook/dinov2-small")
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        config = BertConfig(
            vocab_size=len(pieces), num_attention_heads=2, intermediate_size=32, **sizes
        )
        BertModel(config).save_pretrained(text)
        config = Dinov2Config(
            num_attention_heads=1, mlp_ratio=1, patch_size=14, layerscale_value=0.5, **sizes
        )
        Dinov2Model(config).save_pretrained(image)
        parts = {"layers": 2, "attention_heads": 1, "ffn_dim": 32}
        both = {f"{side}coder_{name}": n for side in ("en", "de") for name, n in parts.items()}
        config = WhisperConfig(d_model=64, init_std=0.1, **both)
        WhisperForConditionalGeneration(config).save_pretrained(
            audio := folder("openai/whisper-tiny")
        )
    BertTokenizer({piece: at for at, piece in enumerate(pieces)}).save_pretrained(text)
    return {"text": text, "image": image, "audio": audio}


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TWOVIEW_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in the test's folder, and gives what it printed."""
    from twoview.cli import main

    monkeypatch.chdir(tmp_path)

    def run(line, *more, notes=True):
        main([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        return printed.out + printed.err * notes

    return run
