"""Probabilities, unsure items, and the accuracy from check labels."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import KINDS, fit, gaussians, table
from scipy.special import softmax
from scipy.stats import binom, binomtest
from sklearn.metrics import log_loss

import twoview
from twoview.labelling.accuracy import measured
from twoview.labelling.calibrating import likeliest_power, margin_of, sharpened

CENTRES = 4 * np.random.default_rng(9).normal(size=(5, 8))


def blobs(count, classes=4, noise=1.0, seed=0):
    y = np.arange(count) % classes
    return CENTRES[y] + noise * np.random.default_rng(seed).normal(size=(count, 8)), y


def first(y, count):
    return np.where(np.arange(len(y)) < count, y, None)


@pytest.mark.parametrize("power", [0.5, 1, 3])
def test_temperature_scaling_finds_the_true_power(power, rng):
    shown = softmax(rng.normal(size=(3000, 4)), 1)
    values = (sharpened(shown, power).cumsum(1) < rng.random((3000, 1))).sum(1)
    assert likeliest_power(shown, values, (1, 0.8)) == pytest.approx(power, rel=0.15)


@pytest.mark.parametrize("count", [10, 30, 100])
def test_the_interval_of_an_accuracy_covers_at_least_what_it_claims(count):
    guesses, groups = np.tile([1.0, 0], (count, 1)), np.arange(count)
    found = [measured(guesses, 1.0 * (groups >= k), groups, ["a", "b"]) for k in range(count + 1)]
    assert (found[7].low, found[7].high) == pytest.approx(binomtest(7, count).proportion_ci())
    for truth in np.linspace(0.02, 0.99, 40):
        covering = [k for k, one in enumerate(found) if one.low <= truth <= one.high]
        assert binom.pmf(covering, count, truth).sum() >= 0.95


@pytest.mark.parametrize("count", [6, 40])
def test_the_interval_of_a_number_covers(count, rng):
    errors = rng.normal(size=(1500, count + 1))
    assert np.mean([abs(row[0]) <= margin_of(row[1:]) for row in errors]) > 0.935


def test_probabilities_are_calibrated_and_as_scikit_learn_expects():
    (X, y), (new, truth) = blobs(800, noise=5), blobs(2000, noise=5, seed=1)
    names = np.array(["b", "C", "a", "D"])
    model = fit(X, first(names[y], 200))
    found, labels = model.predict_proba(new), model.predict(new)
    assert list(model.classes_) == ["C", "D", "a", "b"] and np.allclose(found.sum(1), 1)
    assert (model.classes_[found.argmax(1)] == labels).all() and log_loss(names[truth], found) < 0.6
    assert model.score(new, names[truth]) == np.mean(labels == names[truth])
    assert abs(found.max(1).mean() - model.score(new, names[truth])) < 0.05


@pytest.mark.parametrize("in_pool", [False, True])
def test_a_class_without_labels_is_unsure_and_the_others_seldom_are(in_pool):
    (X, y), (new, truth) = blobs(600, 4 + in_pool), blobs(500, 5, seed=1)
    model = fit(X, np.where(y < 4, first(y, 25), None))
    found = model.predict_with_confidence(new)
    assert found.unsure[truth == 4].mean() > 0.95 and found.unsure[truth < 4].mean() < 0.17
    assert np.median(found.confidence[truth == 4]) < 0.7 < np.median(found.confidence[truth < 4])
    assert model.predict_with_confidence(new[4:5]).unsure[0]
    marked = model.set_params(review=0.1).predict_with_confidence(new).unsure
    assert marked.sum() == 50 and (truth[marked] == 4).all()


def test_a_text_with_no_known_word_is_unsure():
    X, y = KINDS["text"]()
    assert fit(X, first(y, 12)).predict_with_confidence(["qqq zzz", X[0]]).unsure[0]


def test_only_check_labels_give_an_accuracy(tmp_path):
    (X, y), (new, truth) = blobs(800, noise=5), blobs(3000, noise=5, seed=1)
    model, known = fit(X), first(y, 40)
    model.predict(X, known, keep=True)
    assert model.accuracy_ is None
    drawn = np.array(model.suggest(X, 80, y=known, check=True)["id"], int)
    assert drawn.min() >= 40 and {*map(int, model.suggest(X, 50, y=known)["id"])}.isdisjoint(drawn)
    known[drawn] = y[drawn]
    other = copy.deepcopy(model)
    model.predict(X[::-1], known[::-1], keep=True)
    found = model.accuracy_
    assert found.count == 80 and found.low < model.score(new, truth) < found.high
    assert sum(one.times for one in found.confusions) == round(80 * (1 - found.value))
    model.save(tmp_path)
    assert twoview.load(tmp_path).accuracy_ == found and other.accuracy_ is None


def test_a_check_label_is_never_scored_by_a_model_that_learned_it(rng):
    X, y = rng.normal(size=(300, 100)), rng.integers(2, size=300)
    model, known = fit(X), np.full(300, None)
    drawn = np.array(model.suggest(X, 100, check=True)["id"], int)
    known[drawn] = y[drawn]
    model.predict(X, known, keep=True)
    assert model.accuracy_.low < 0.5 < model.score(X[drawn], y[drawn]) - 0.3


def test_a_paired_run_is_checked_on_items_that_it_did_not_train_on():
    X, Z = gaussians(400, 3, 0.9)
    model = fit(X, pair=Z)
    assert {*map(int, model.suggest(X, 20, check=True)["id"])} <= {*model.plan_.held_out}


def test_numbers_get_intervals(rng):
    X = rng.normal(size=(1000, 4))
    y = X[:, 0] + 0.5 * rng.normal(size=1000)
    model, known = fit(X), first(y, 100)
    drawn = np.array(model.suggest(X, 100, y=known, check=True)["id"], int)
    known[drawn] = y[drawn]
    found = model.predict_with_confidence(X, known)
    assert 0.9 < np.mean((found.low < y) & (y < found.high)) < 0.995
    assert found.accuracy.low < 0.8 < found.accuracy.high


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_predictor_is_as_sure_as_it_was(kind, tmp_path):
    X, y = KINDS[kind](60)
    model = fit(X, first(y, 12), run_dir=tmp_path)
    before, after = (one.predict_with_confidence(X) for one in (model, twoview.load(tmp_path)))
    np.testing.assert_array_equal(before.probabilities, after.probabilities)
    np.testing.assert_array_equal(before.unsure, after.unsure)


def test_the_command_line_checks_and_brings_the_report_up_to_date(cli):
    frame, y = table()
    frame.to_csv("data.csv", index=False)
    assert "effective rank" not in cli("fit data.csv -o run --steps 5")
    for name, flags in (("todo.csv", ""), ("check.csv", "--check --labels todo.csv")):
        cli(f"suggest run data.csv -n 14 -o {name} {flags}")
        todo = pd.read_csv(name)
        todo.assign(label=y[todo.id.str[1:].astype(int)]).to_csv(name, index=False)
    assert "--check" in cli("predict run data.csv --labels todo.csv -o out.csv")
    said = cli(
        "predict run data.csv --labels todo.csv --labels check.csv --save -o out.csv",
        "--probabilities",
    )
    assert list(pd.read_csv("out.csv")) == ["id", "label", "confidence", "unsure", "p_0", "p_1"]
    page = Path("run/report.html").read_text()
    for text in (said, page, cli("predict run data.csv --review 0.25 -o out.csv")):
        assert "On 14 check labels, its accuracy is 100.0% (76.8% to 100.0%)" in text
    assert "unchecked" not in page and pd.read_csv("out.csv").unsure.sum() == 30
