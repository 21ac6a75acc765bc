"""The default's frozen encoders, against the library that they were published with."""

import socket

import huggingface_hub
import numpy as np
import pytest
import torch
from made_up import fit, sounds, texts
from safetensors.torch import load_file
from transformers import AutoModel, WhisperFeatureExtractor

import twoview
from twoview.encoders import hub
from twoview.encoders.frozen import Bert, Dino
from twoview.kinds.audio.frozen import FrozenAudio
from twoview.kinds.audio.mels import log_mel


def test_bert_gives_the_librarys_mean_of_tokens(tiny_models):
    tokens = torch.randint(50, (40, 30), generator=torch.Generator().manual_seed(0))
    tokens[torch.arange(30) > torch.arange(40)[:, None] // 2 + 10] = -1
    library = AutoModel.from_pretrained(tiny_models["text"])
    states = library(tokens.clamp(min=0), (tokens >= 0).long()).last_hidden_state
    wanted = torch.nn.functional.normalize((states * (tokens >= 0)[:, :, None]).sum(1))
    found = Bert(load_file(tiny_models["text"] / "model.safetensors"))(tokens)
    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("side", [112, 224])
def test_dino_gives_the_librarys_class_token(side, tiny_models):
    pictures = torch.rand(9, 3, side, side, generator=torch.Generator().manual_seed(0))
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]
    wanted = AutoModel.from_pretrained(tiny_models["image"])(
        (pictures - mean) / spread
    ).pooler_output
    found = Dino.fitted_to(load_file(tiny_models["image"] / "model.safetensors"), side)(pictures)
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)


def test_whisper_gives_the_librarys_states_from_the_librarys_frames(tiny_models, rng):
    samples = rng.normal(size=480_000).astype("f") * np.sin(np.arange(480_000, dtype="f") / 999)
    frames = WhisperFeatureExtractor()(
        samples, sampling_rate=16_000, return_tensors="pt"
    ).input_features
    ours = log_mel(samples).T
    np.testing.assert_allclose(np.maximum(ours, ours.max() - 2), frames[0], atol=1e-3)
    [kind] = fit(X := sounds(8)[0], encoder="scratch")._run.kinds
    wanted = AutoModel.from_pretrained(tiny_models["audio"]).encoder(frames).last_hidden_state
    found = FrozenAudio.fit(kind, twoview.read(X).items, 1e12)[1](frames)
    torch.testing.assert_close(found, wanted.mean(1), atol=1e-4, rtol=1e-4)


def test_without_a_network_fit_goes_on_from_scratch_and_says_so(monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    X = texts()[0]
    model = fit(X)
    assert "from scratch, since sentence-transformers" in str(model.verdict_)
    assert (model.transform(X) == fit(X, encoder="scratch").transform(X)).all()


def test_a_download_is_announced_with_its_size_and_a_cached_model_is_not(monkeypatch, capsys):
    hub.fetch("facebook/dinov2-small", "model.safetensors")
    assert not capsys.readouterr().err
    metadata = type("Metadata", (), {"size": 44e6})
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda *_, **__: metadata)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda name, file: file)
    assert [path.name for path in hub.fetch("some/model", "a", "b")] == ["a", "b"]
    assert capsys.readouterr().err.count("some/model (88 MB)") == 1


def test_scratch_a_named_method_and_a_saved_run_fetch_nothing(tmp_path, monkeypatch):
    X = texts()[0]
    wanted = fit(X, run_dir=tmp_path).transform(["abc def"])
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: pytest.fail("asked"))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("connected"))
    for named in ({"encoder": "scratch"}, {"objective": "simclr"}, {"views": "split"}):
        assert fit(X, **named)._run.default is None
    assert (twoview.load(tmp_path).transform(["abc def"]) == wanted).all()
