"""Pretrained encoders, as tiny local models, so that nothing is downloaded."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from made_up import fit, pictures, texts
from PIL import Image
from safetensors.torch import load_file

import twoview

RUNS = Path(__file__).parents[1] / "runs" / "format-1"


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


@pytest.mark.parametrize("given", [None, 1e-5])
def test_the_plan_shows_the_rate_that_ran(sentence_model, tmp_path, given):
    model = fit(texts(8)[0], encoder=tmp_path / "model", steps=20, learning_rate=given)
    tuned, start = (
        model.encoder_.backbone.model.state_dict(),
        sentence_model[0].auto_model.state_dict(),
    )
    moved = max((tuned[name] - start[name]).abs().max() for name in start)
    # Adam moves its steadiest weight by nearly the rate in each step, and the schedule halves that.
    assert 0.5 < moved / (10 * model.plan_.learning_rate) < 1.3
    assert model.plan_.learning_rate == (given or 2.5e-6)


def test_a_frozen_encoder_is_not_compared_with_itself(sentence_model, tmp_path):
    verdict = fit(*texts(60), encoder=tmp_path / "model", steps=0).verdict_
    assert verdict.scores and not re.search("frozen enc|untrained|longer|class_prior", str(verdict))


def test_weights_are_saved_under_their_published_names(tmp_path):
    old = next((RUNS / "transformers-5.0-vit").glob("*.safetensors"))
    twoview.load(old.parent).save(tmp_path)
    before, after = (
        {name.partition("backbone.model.")[2] for name in load_file(path)}
        for path in (old, next(tmp_path.glob("*.safetensors")))
    )
    assert before == after and "encoder.layer.0.attention.attention.query.weight" in after


@pytest.mark.parametrize("run", ["timm", "transformers-5.0-vit"])
def test_weights_that_the_library_cannot_place_are_never_left_random(run):
    backbone = twoview.load(RUNS / run).encoder_.backbone
    with pytest.raises(twoview.InputError, match="This release of"):
        backbone.current_weights(dict([*backbone.model.state_dict().items()][1:]))


def test_timm_converts_weights_of_an_older_shape():
    backbone = twoview.load(RUNS / "timm").encoder_.backbone
    wanted = backbone.model.state_dict()
    found = backbone.current_weights(wanted | {"pre_logits.fc.bias": torch.zeros(8)})
    torch.testing.assert_close(found, dict(wanted))
