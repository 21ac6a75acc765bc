"""Each family of pretrained model gives its own library's output, or is refused by name."""

import numpy as np
import pytest
import torch
import transformers as library
from made_up import fit, pictures, texts
from PIL import Image
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from torch.nn.functional import normalize

import twoview
from twoview import InputError

X, WORDS = pictures(6, side=32)[0], texts(12)[0]
SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
VISION = SMALL | {"image_size": 32, "patch_size": 8}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}
TOWERS = {"vision_config": VISION, "text_config": SMALL | {"vocab_size": 60}}


def class_token(model, inputs):
    return model.base_model(inputs).last_hidden_state[:, 0]


def pooled(model, inputs):
    return model.base_model(inputs).pooler_output.flatten(1)


def shared_space(model, inputs):
    return model.get_image_features(inputs).pooler_output


def unmasked(model, inputs):
    model.config.mask_ratio = 0.0
    return class_token(model, inputs)


FAMILIES = {
    "ViTForImageClassification": (VISION, class_token),
    "ViTModel": (VISION, pooled),
    "DeiTForImageClassification": (VISION, class_token),
    "ViTMAEModel": (VISION, unmasked),
    "Dinov2Model": (VISION, pooled),
    "BeitForImageClassification": (VISION, pooled),
    "ResNetForImageClassification": (STAGES, pooled),
    "ConvNextForImageClassification": (STAGES | {"num_stages": 2}, pooled),
    "SwinModel": (
        {"image_size": 32, "embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 4},
        pooled,
    ),
    "CLIPModel": (TOWERS | {"projection_dim": 12}, shared_space),
    "SiglipModel": (TOWERS, shared_space),
}


def saved(name, settings, folder):
    make = getattr(library, name)
    model = make(make.config_class(**settings)).eval()
    model.save_pretrained(folder)
    processor = library.ViTImageProcessor(size={"height": 32, "width": 32})
    processor.save_pretrained(folder)
    return model, processor


def with_letters(folder, tiny_models):
    library.AutoTokenizer.from_pretrained(tiny_models["text"]).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("name", FAMILIES)
@torch.no_grad()
def test_an_image_model_gives_its_librarys_vectors(name, tmp_path):
    settings, output = FAMILIES[name]
    model, processor = saved(name, settings, tmp_path / "model")
    inputs = processor([*map(Image.fromarray, X)], return_tensors="pt")["pixel_values"]
    fit(X, encoder=tmp_path / "model", steps=0, run_dir=tmp_path / "run")
    found = twoview.load(tmp_path / "run").transform(X)
    np.testing.assert_allclose(found, normalize(output(model, inputs)), atol=1e-4)


def test_t5_gives_its_encoders_vectors(tmp_path, tiny_models):
    config = library.T5Config(vocab_size=60, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    library.T5ForConditionalGeneration(config).save_pretrained(folder := tmp_path / "t5")
    wanted = SentenceTransformer(str(with_letters(folder, tiny_models))).encode(
        WORDS, normalize_embeddings=True
    )
    fit(WORDS, encoder=folder, steps=0, run_dir=tmp_path / "run")
    np.testing.assert_allclose(twoview.load(tmp_path / "run").transform(WORDS), wanted, atol=1e-5)


def test_e5_gets_the_prompts_that_its_card_asks_for(tmp_path, tiny_models):
    source = SentenceTransformer(str(tiny_models["text"]))
    source.save(str(folder := tmp_path / "e5-small-v2"), create_model_card=False)
    model = fit(WORDS, pair=WORDS[::-1], encoder=folder, steps=0)
    for found, prompt in (
        (model.transform(WORDS), "query: "),
        (model.transform_pair(WORDS), "passage: "),
    ):
        wanted = source.encode(WORDS, prompt=prompt, normalize_embeddings=True)
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("kind", ["text", "image"])
def test_a_weight_that_the_checkpoint_lacks_never_reaches_a_vector(kind, tmp_path, tiny_models):
    saved(*(("ViTModel", VISION) if kind == "image" else ("BertModel", SMALL)), tmp_path)
    if kind == "text":
        (tmp_path / "preprocessor_config.json").unlink()
        with_letters(tmp_path, tiny_models)
    weights = load_file(path := tmp_path / "model.safetensors")
    del weights[next(name for name in weights if name.endswith("intermediate.dense.bias"))]
    save_file(weights, path, {"format": "pt"})
    with pytest.raises(InputError, match="lacks weights"):
        fit(X if kind == "image" else WORDS, encoder=tmp_path, steps=0)


def test_other_families_are_refused_by_name(tmp_path, tiny_models):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    tokeniser = library.AutoTokenizer.from_pretrained(tiny_models["text"])
    static = SentenceTransformer(modules=[StaticEmbedding(tokeniser, embedding_dim=8)])
    static.save(str(tmp_path / "static"), create_model_card=False)
    saved("CLIPModel", TOWERS, tmp_path / "clip")
    with_letters(tmp_path / "clip", tiny_models)
    for given, folder, family in (
        (WORDS, tmp_path / "static", "StaticEmbedding"),
        (WORDS, tmp_path / "clip", "clip"),
        (X, tiny_models["text"], "bert"),
    ):
        with pytest.raises(InputError, match=f"family {family}"):
            fit(given, encoder=folder, steps=0)
