import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from made_up import KINDS, fit, gaussians, pictures, signals, table, texts
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import twoview
from twoview import InputError
from twoview.fitting.presets import PRESETS
from twoview.objectives import OBJECTIVES

TRAINED = [name for name in OBJECTIVES if name != "cca"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_or_pickled_model_gives_the_same_vectors_alone_and_in_a_batch(kind, tmp_path):
    X, y = KINDS[kind]()
    model = fit(X, y)
    vectors = model.transform(X)
    assert vectors.dtype == np.float32 and vectors.shape == (
        len(y),
        len(model.get_feature_names_out()),
    )
    model.save(tmp_path / "run")
    for copy in (twoview.load(tmp_path / "run"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.transform(X), vectors)
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        assert str(copy.verdict_) == str(model.verdict_)
    np.testing.assert_allclose(model.transform(X[3:4])[0], vectors[3], atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_labels_never_reach_label_free_training(kind):
    X, y = KINDS[kind]()
    np.testing.assert_array_equal(fit(X, y, dim=8).transform(X), fit(X, dim=8).transform(X))
    assert fit(X, dim=7).transform(X).shape[1] == 7


@pytest.mark.parametrize("objective", TRAINED)
@pytest.mark.parametrize("kind", ["text", "signal", "table"])
def test_every_objective_lowers_its_loss(objective, kind):
    X, y = KINDS[kind]()
    losses = fit(X, y if objective == "supcon" else None, objective=objective, steps=25).history_[
        "loss"
    ]
    assert np.mean(losses[-5:]) < np.mean(losses[:3])


@pytest.mark.parametrize(
    ("first", "second"), [("image", "text"), ("signal", "table"), ("text", "text")]
)
def test_any_kind_pairs_with_any_other(first, second):
    X, Z = KINDS[first](60)[0], KINDS[second](60, seed=1)[0]
    model = fit(X, pair=Z)
    assert model.transform(X).shape == model.transform_pair(Z).shape


def test_unequal_views_are_named():
    with pytest.raises(InputError, match=r"60 items.*50"):
        fit(texts(60)[0], pair=texts(50)[0])


@pytest.mark.parametrize(("count", "batch"), [(10, 4), (9, 4), (50, None), (2, None)])
def test_tiny_data_trains(count, batch, rng):
    model = fit(rng.normal(size=(count, 3)), batch_size=batch, epochs=1)
    assert model.history_["loss"] and "too few items" in str(model.verdict_)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"steps": 0}, "zero steps"),
        ({"steps": 3, "max_time": 1}, "only one"),
        ({"objective": "moco"}, "Unknown objective"),
        ({"objective": "supcon"}, "labels"),
        ({"objective": "supcon", "y": list("abcdefghijkl")}, "no positive"),
        ({"same": range(12)}, "no positive"),
        ({"kind": "image"}, "cannot be read as kind"),
        ({"temperature": -1}, "temperature"),
    ],
)
def test_bad_options_are_named(options, cause, rng):
    with pytest.raises(InputError, match=cause):
        fit(rng.normal(size=(12, 3)), **options)


def test_an_ambiguous_shape_asks_for_the_kind(rng):
    with pytest.raises(InputError, match="set kind"):
        fit(rng.normal(size=(10, 20, 30)))


def test_copies_of_an_item_are_not_negatives(rng):
    assert fit(np.tile(pictures(1)[0], (16, 1, 1, 1))).history_["loss"] == [0.0] * 4


def test_same_brings_items_with_one_key_together(rng):
    keys = np.arange(400) // 4
    X = np.hstack([rng.normal(size=(100, 4))[keys], rng.normal(size=(400, 12))])
    model = fit(X, same=keys, steps=150, views="none", embedding="direct")
    vectors = model.transform(X)
    assert (
        (vectors[::4] * vectors[1::4]).sum(1).mean()
        > 0.8
        > (vectors[:-4] * vectors[4:]).sum(1).mean()
    )
    held = set(keys[model.plan_.held_out])
    assert held and not held & set(np.delete(keys, model.plan_.held_out))


def test_a_users_module_and_views_are_used_but_not_changed(tmp_path):
    X, module, seen = (
        pictures()[0],
        torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(768, 5)),
        [],
    )
    before = module[1].weight.clone()

    def views(item, rng):
        seen.append(item.shape)
        return item + rng.normal(size=item.shape)

    model = fit(X, encoder=module, views=views)
    assert set(seen) == {(16, 16, 3)}
    assert torch.equal(module[1].weight, before) and not torch.equal(
        model.encoder_[1].weight, before
    )
    model.save(tmp_path / "run")
    np.testing.assert_array_equal(
        twoview.load(tmp_path / "run", encoder=module).transform(X), model.transform(X)
    )
    with pytest.raises(InputError, match="encoder=module"):
        twoview.load(tmp_path / "run")


def test_a_runaway_rate_keeps_the_last_good_state(rng):
    X, model = (
        rng.normal(size=(60, 4)),
        twoview.Embedder(learning_rate=1e6, steps=50, verbose=False),
    )
    with pytest.raises(twoview.TrainingError, match=r"step \d"):
        model.fit(X)
    assert np.isfinite(model.transform(X)).all()


def test_fit_leaves_the_global_generator_alone(rng):
    before = torch.get_rng_state()
    fit(rng.normal(size=(20, 3)))
    assert torch.equal(before, torch.get_rng_state())


def test_max_time_becomes_steps_and_metrics_reach_listeners(tmp_path, rng):
    heard = []
    model = fit(rng.normal(size=(50, 3)), max_time=0.3, callback=heard.append, tensorboard=tmp_path)
    assert [metrics["step"] for metrics in heard] == list(range(1, model.plan_.steps + 1))
    assert list(tmp_path.glob("events.*"))


@pytest.mark.parametrize("preset", ["simclr-cifar", "byol-imagenet", "supcon-cifar"])
def test_paper_presets_train(preset):
    X, y = pictures(8)
    model = fit(X, y if "supcon" in preset else None, preset=preset, steps=1, image_size=8)
    assert model.plan_.optimiser == PRESETS[preset].plan["optimiser"]
    assert np.isfinite(model.history_["loss"]).all()


def test_signals_of_unequal_length_with_gaps(rng):
    X = [signal[:, : 50 + 14 * (at % 2)] for at, signal in enumerate(signals()[0])]
    X[0][1, 10:20] = np.nan
    model = fit(X)
    vectors = model.transform(X)
    assert np.isfinite(vectors).all()
    np.testing.assert_allclose(model.transform([X[0]])[0], vectors[0], atol=1e-4)


def test_scripts_without_spaces_empty_texts_and_unseen_words():
    model = fit(
        ["今天天气很好", "今天下雨了", "我喜欢吃苹果", "我喜欢吃香蕉", "これは日本語です"] * 3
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


def test_works_in_a_pipeline_and_a_grid_search():
    X, y = gaussians(60, 3, 0.9)[0], np.arange(60) % 2
    X[:, 0] += 6 * y
    embedder = twoview.Embedder(steps=2, verbose=False, report=False).set_output(transform="pandas")
    search = GridSearchCV(
        make_pipeline(embedder, LogisticRegression()), {"embedder__dim": [2, 4]}, cv=2
    )
    assert search.fit(X, y).best_score_ > 0.8
    assert isinstance(embedder.fit_transform(X), pd.DataFrame)


def test_scikit_learns_checks():
    cannot_apply = {
        "check_dtype_object": "A cell of any type is a category, not an error.",
    }
    embedder = twoview.Embedder(kind="table", steps=1, verbose=False, report=False)
    results = check_estimator(
        embedder, expected_failed_checks=cannot_apply, on_fail=None, on_skip=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
