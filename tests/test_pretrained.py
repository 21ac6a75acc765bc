"""Pretrained encoders, as tiny local models, so that nothing is downloaded."""

import shutil

import numpy as np
import pytest
import timm
import torch
from made_up import fit, pictures, texts
from PIL import Image

import twoview


@pytest.fixture
def sentence_model(tmp_path):
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = list("abcdefghijklmnopqrstuvwxyz")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters)]
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 32,
    }
    BertModel(BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(tmp_path / "bert")
    BertTokenizer({piece: at for at, piece in enumerate(pieces)}).save_pretrained(tmp_path / "bert")
    model = SentenceTransformer(
        str(tmp_path / "bert"), prompts={"q": "query "}, default_prompt_name="q"
    )
    model.save(str(tmp_path / "model"), create_model_card=False)
    return model


def test_a_text_model_keeps_its_own_prompt_and_pooling_and_is_saved_whole(sentence_model, tmp_path):
    X = texts(40)[0]
    frozen = fit(X, encoder=tmp_path / "model", steps=0).transform(X)
    np.testing.assert_allclose(
        frozen, sentence_model.encode(X, normalize_embeddings=True), atol=1e-5
    )
    tuned = fit(X, encoder=tmp_path / "model", run_dir=tmp_path / "run").transform(X)
    shutil.rmtree(tmp_path / "model")
    np.testing.assert_array_equal(twoview.load(tmp_path / "run").transform(X), tuned)


def test_a_timm_model_keeps_its_own_preprocessing_and_is_saved_whole(tmp_path):
    X, source = (
        pictures(6, side=40)[0][:, :30],
        timm.create_model("test_resnet", num_classes=0).eval(),
    )
    timm.models._hub.save_for_hf(source, tmp_path / "model", safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(source))
    with torch.no_grad():
        wanted = source(torch.stack([transform(Image.fromarray(picture)) for picture in X]))
    frozen = fit(X, encoder=tmp_path / "model", steps=0).transform(X)
    np.testing.assert_allclose(frozen, torch.nn.functional.normalize(wanted), atol=2e-3)
    tuned = fit(X, encoder=tmp_path / "model", steps=1, run_dir=tmp_path / "run").transform(X)
    shutil.rmtree(tmp_path / "model")
    np.testing.assert_array_equal(twoview.load(tmp_path / "run").transform(X), tuned)
