import numpy as np
import onnxruntime
import pytest
from made_up import KINDS, fit

import twoview
from twoview.representations import fixed
from twoview.representations.base import embed


@pytest.mark.parametrize("kind", KINDS)
def test_an_exported_model_gives_the_same_vectors(kind, tmp_path):
    X = KINDS[kind]()[0]
    model = fit(X, dim=6)
    assert model.export(tmp_path / "m.onnx")
    [found] = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, model.onnx_inputs(X[:11]))
    np.testing.assert_allclose(found, model.transform(X[:11]), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("embedding", ["fast", "direct", "landmark", "eigen"])
def test_the_stated_width_is_the_real_one(kind, embedding):
    X = KINDS[kind]()[0]
    representation = fit(X, steps=1, embedding=embedding)._run.representation()
    batch = representation.kind.plain(
        representation.kind.prepare(twoview.read(X).items), np.arange(2)
    )
    assert representation.of_batch(batch).shape == (2, representation.width)


def test_a_cache_embeds_nothing_twice_and_stays_bounded(monkeypatch, rng):
    X = rng.normal(size=(50, 3))
    source, asked = fit(X, encoder="scratch")._run.representation(), []
    wanted, of_batch = embed(source, twoview.read(X).items), source.of_batch
    monkeypatch.setattr(
        source, "of_batch", lambda batch: asked.append(len(batch)) or of_batch(batch)
    )
    monkeypatch.setattr(fixed, "MOST_CACHED_BYTES", 40 * 4 * source.width)
    cached = fixed.Cached("cached", source.kind, source)
    for rows in ([3, 1, 1, 2], [2, 4, 3], range(50)):
        np.testing.assert_allclose(
            embed(cached, twoview.read(X[rows]).items), wanted[rows], atol=1e-5
        )
    assert asked == [3, 1, 46] and len(cached.hashes) == 40
