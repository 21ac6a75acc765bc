import numpy as np
import polars as pl
import pytest
from made_up import KINDS, fit, signals, table
from scipy import sparse

from twoview import InputError


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("image", "text"),
        ("signal", "table"),
        ("text", "text"),
        ("audio", "text"),
        ("image", "audio"),
    ],
)
def test_any_kind_pairs_with_any_other(first, second):
    X, Z = KINDS[first](60)[0], KINDS[second](60, seed=1)[0]
    model = fit(X, pair=Z)
    assert model.transform(X).shape == model.transform_pair(Z).shape


def test_an_ambiguous_shape_asks_for_the_kind(rng):
    with pytest.raises(InputError, match="set kind"):
        fit(rng.normal(size=(10, 20, 30)))


def test_signals_of_unequal_length_with_gaps(rng):
    X = [signal[:, : 50 + 14 * (at % 2)] for at, signal in enumerate(signals()[0])]
    X[0][1, 10:20] = np.nan
    model = fit(X)
    vectors = model.transform(X)
    assert np.isfinite(vectors).all()
    np.testing.assert_allclose(model.transform([X[0]])[0], vectors[0], atol=1e-4)


def test_scripts_without_spaces_empty_texts_and_unseen_words():
    model = fit(
        ["今天天气很好", "今天下雨了", "我喜欢吃苹果", "我喜欢吃香蕉", "これは日本語です"] * 3,
        encoder="scratch",
    )
    with pytest.warns(UserWarning, match="2 of the items"):
        vectors = model.transform(["今天天气", "天气很好", "吃苹果", "", "zzz"])
    assert np.isfinite(vectors).all() and vectors[0] @ vectors[1] > vectors[0] @ vectors[2]


def test_frames_and_sparse_matrices():
    frame = table()[0]
    model = fit(frame)
    np.testing.assert_array_equal(model.transform(pl.from_pandas(frame)), model.transform(frame))
    wide = sparse.random_array((60, 5000), density=0.01, rng=0)
    assert np.isfinite(fit(wide).transform(wide)).all()
