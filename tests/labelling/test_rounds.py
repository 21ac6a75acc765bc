import numpy as np
import pandas as pd
import pytest
from made_up import fit, table
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression

import twoview
from twoview.labelling.weighing import weights_from_labels


def journey(X, truth, rounds=3, count=10):
    model, y = fit(X, steps=30), np.full(len(X), None)
    for _ in range(rounds):
        rows = np.array(model.suggest(X, count, y=y)["id"], int)
        assert len({*rows}) == count and all(label is None for label in y[rows])
        y[rows] = truth[rows]
    model.predict(X, y, keep=True)
    return model


def test_labels_spread_along_clusters_that_no_line_parts():
    X, y = make_moons(1200, noise=0.05, random_state=0)
    assert (journey(X[:800], y[:800]).predict(X[800:]) == y[800:]).mean() > 0.95


@pytest.mark.parametrize("clusters", [0, 2])
def test_spreading_does_no_harm_where_classes_are_not_clusters(clusters, rng):
    X = rng.normal(size=(2000, 10))
    y = (X[:, 0] + X[:, 1] > 0).astype(int)
    X[:, 2:] += clusters * rng.normal(size=(6, 8))[rng.integers(6, size=2000)]
    X /= X.std(0)
    draws = (rng.permutation(1000)[:30] for _ in range(20))
    plain = np.mean([LogisticRegression().fit(X[r], y[r]).score(X[1000:], y[1000:]) for r in draws])
    model = journey(X[:1000], y[:1000])
    assert (model.predict(X[1000:]) == y[1000:]).mean() > plain - 0.02
    model.predict(X[:1000], y[:1000], keep=True)
    assert (model.predict(X[1000:]) == y[1000:]).mean() > 0.975


def test_a_rare_class_is_not_outvoted(rng):
    truth = np.arange(500) >= 450
    X = rng.normal(size=(500, 5)) + 1.7 * truth[:, None]
    found = fit(X).predict(X, np.where((np.arange(500) < 70) | (np.arange(500) > 496), truth, None))
    assert found[truth].mean() > 0.8 and found[~truth].mean() < 0.1


def test_numbers_are_suggested_for_and_predicted(rng):
    X = rng.normal(size=(400, 4))
    y = X @ [1.0, 2.0, 0.0, -1.0]
    assert np.corrcoef(journey(X[:300], y[:300]).predict(X[300:]), y[300:])[0, 1] > 0.99


def test_no_copy_of_a_labelled_or_offered_item_is_offered(rng):
    X = np.tile(rng.normal(size=(12, 5)), (3, 1))
    model, y = fit(X), [None] * 12 + [0, 1, 0, 1] + [None] * 20
    assert sorted(int(name) % 12 for name in model.suggest(X, 20, y=y)["id"]) == [*range(4, 12)]
    with pytest.raises(twoview.InputError, match="nothing is left"):
        model.suggest(X, 1, y=[0, 1] * 6 + [None] * 24)


def test_later_rounds_turn_to_the_border(rng):
    X = rng.normal(size=(1000, 3))
    model, y = fit(X), np.where(np.arange(1000) < 80, X[:, 0] > 0, None)
    first, later = (np.array(model.suggest(X, 20, y=given)["id"], int) for given in (None, y))
    assert np.abs(X[later, 0]).mean() < np.abs(X[first, 0]).mean() / 2


def test_labels_move_the_weights_only_on_clear_evidence(rng):
    values = np.arange(60.0) % 3
    noise, other = rng.normal(size=(2, 60, 20)) / 20**0.5
    telling = 0.6 * other + 0.8 * np.eye(20)[values.astype(int)]
    assert weights_from_labels([noise, telling], [0.95, 0.3], values, np.arange(60))[1] > 0.6
    assert weights_from_labels([noise, other], [0.95, 0.3], values, np.arange(60)) == [0.95, 0.3]


def test_rounds_on_the_command_line_take_every_file_so_far(cli):
    frame, y = table()
    frame.to_csv("data.csv", index=False)
    cli("fit data.csv -o run --steps 5 --no-report")
    flags, seen = "", set()
    for name in ("one.csv", "two.csv", "three.csv"):
        cli(f"suggest run data.csv -n 6 -o {name} {flags}")
        todo = pd.read_csv(name)
        assert list(todo)[2:6] == ["height", "price", "town", "day"] and seen.isdisjoint(todo.id)
        todo.assign(label=y[todo.id.str[1:].astype(int)]).to_csv(name, index=False)
        flags, seen = f"{flags} --labels {name}", seen | {*todo.id}
    assert "18 labels" in cli(f"predict run data.csv -o out.csv {flags}")
    assert list(pd.read_csv("out.csv").label) == list(y)


def test_a_weak_second_view_does_not_merge_the_classes_that_only_the_first_knows():
    rng = np.random.default_rng(0)
    truth = np.arange(900) % 6
    first = 0.7 * rng.normal(size=(6, 40))[truth] + rng.normal(size=(900, 40))
    second = 2 * rng.normal(size=(3, 8))[truth // 2] + rng.normal(size=(900, 8))
    model = twoview.Embedder(steps=300).fit(first[:600], pair=second[:600])
    model.predict(first[:600], np.where(np.arange(600) < 18, truth[:600], None), keep=True)
    raw = LogisticRegression().fit(first[:18], truth[:18]).score(first[600:], truth[600:])
    assert np.mean(model.predict(first[600:]) == truth[600:]) >= raw
