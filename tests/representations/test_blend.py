import copy
import time

import numpy as np
import pandas as pd
import pytest
from made_up import KINDS, fit, pictures, texts

import twoview
from twoview.representations.blend import label_free_ratio
from twoview.representations.neighbours import nearest
from twoview.representations.pretrained import Pretrained


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_items_vector_and_label_do_not_depend_on_its_batch(kind):
    (X, y), new = KINDS[kind](150), KINDS[kind](20, seed=1)[0]
    model = fit(X, y)
    vectors, found = (
        copy.deepcopy(model).transform(new),
        copy.deepcopy(model).predict_with_confidence(new),
    )
    for at in range(0, 20, 5):
        np.testing.assert_allclose(model.transform(new[at : at + 1])[0], vectors[at], atol=1e-4)
        assert model.predict_with_confidence(new[at : at + 1]).confidence == pytest.approx(
            found.confidence[at], abs=1e-3
        )


@pytest.mark.parametrize("kind", KINDS)
def test_fast_is_the_contrastive_part_which_the_verdict_shows_beside_the_other(kind):
    X, y = KINDS[kind]()
    model, other = (
        fit(X, y),
        {"table": "raw", "signal": "summary statistics"}.get(kind, "pretrained encoder"),
    )
    assert {"embedding", "contrastive part", other} <= model.verdict_.scores.keys()
    blended, fast = model.transform(X), model.set_params(embedding="fast").transform(X)
    np.testing.assert_array_equal(fast, fit(X, encoder="scratch").transform(X))
    assert not np.array_equal(blended, fast)


def test_the_member_with_clusters_outweighs_one_that_knows_nothing(rng):
    clustered = (
        rng.normal(size=(8, 30))[rng.integers(8, size=600)] + rng.normal(size=(600, 30))
    ).astype("f")
    noise = rng.normal(size=(600, 30)).astype("f")
    assert (
        label_free_ratio([clustered, noise], 0.5)
        > 5
        > 0.2
        > label_free_ratio([noise, clustered], 0.5)
    )
    assert label_free_ratio([clustered, clustered], 0.5) == pytest.approx(0.5)


def test_neighbours_weights_sum_to_one_and_change_smoothly(rng):
    keys = rng.normal(size=(300, 4)).astype("f")
    path = np.linspace(keys[0], keys[1], 4000)
    found = nearest(path, keys).matrix(300).toarray()
    np.testing.assert_allclose(found.sum(1), 1, atol=1e-5)
    assert np.abs(np.diff(found, axis=0)).max() < 0.02


@pytest.fixture
def embedded(monkeypatch):
    """The number of items in each call of the pretrained encoder."""
    counts, vectors = [], Pretrained.vectors
    monkeypatch.setattr(
        Pretrained, "vectors", lambda *given: counts.append(len(given[2])) or vectors(*given)
    )
    return counts


def test_nothing_is_embedded_twice_by_any_command(cli, embedded):
    for name, seed in (("pool", 0), ("new", 1)):
        X, y = texts(90, seed)
        pd.DataFrame({"text": X, "topic": y}).to_csv(f"{name}.csv", index=False)
    cli("fit pool.csv -o run --label topic --steps 3")
    for data in ("pool", "new", "new"):
        cli(f"suggest run {data}.csv -n 5 -o todo.csv --overwrite")
        cli(f"predict run {data}.csv --label topic --save -o out.csv")
        cli(f"embed run {data}.csv -o out.npz")
    assert embedded == [90, 90]


def test_the_pretrained_encoder_sees_a_sample_of_large_data(embedded, monkeypatch):
    monkeypatch.setattr(Pretrained, "seconds", 0.599)
    X = texts(900)[0]
    model = fit(X)
    model.suggest(X, 5)
    assert embedded == [250] and "from 250 of the 900 items" in str(model.verdict_)


def test_max_time_drops_items_and_steps_when_the_machine_slows_down(monkeypatch):
    """On a clock that counts work, in which steps take five times as long after the trial."""
    clock, vectors = [0.0], Pretrained.vectors

    def passes(seconds):
        clock[0] += seconds

    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(
        "twoview.training.job.Job.steps_in", lambda job, seconds, _: int(seconds / 0.2)
    )
    monkeypatch.setattr(
        Pretrained, "vectors", lambda *given: passes(len(given[2]) / 10) or vectors(*given)
    )
    model = fit(pictures(400)[0], max_time=30, batch_size=8, callback=lambda _: passes(1))
    assert 24 < clock[0] < 30 and model.plan_.steps == len(model.history_["loss"]) < 17


def test_a_copy_shares_no_labels_with_its_original():
    X, y = texts()
    model = fit(X)
    copy.deepcopy(model).predict(X, y, keep=True)
    with pytest.raises(twoview.InputError, match="no predictor"):
        model.predict(X)
