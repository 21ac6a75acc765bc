"""No score may use what was trained on."""

import numpy as np
import pandas as pd
import pytest
from made_up import fit, gaussians

import twoview
from twoview import InputError
from twoview.evaluation.scoring import overlapping

COUNT = 240


def noise(kind, count, rng):
    if kind == "text":
        words = ["".join(word) for word in rng.choice(list("abcdefgh"), (900, 6))]
        return np.array([" ".join(text) for text in rng.choice(words, (count, 12))], object)
    shapes = {"table": (60,), "signal": (2, 24), "image": (16, 16, 3)}
    return rng.random((count, *shapes[kind]), np.float32)


def near_copies(kind, X, rng):
    if kind == "text":
        return np.array([f"{text} {rng.choice(X).split()[0]}" for text in X], object)
    return X + 0.1 * rng.random(X.shape, np.float32)


def uninformative(kind, rule, rng):
    """Items that say nothing of the label, though their partner, key, group or copy does."""
    sets = np.arange(COUNT) // (1 if rule in ("augment", "paired", "labelled") else 6)
    y, X = rng.permutation(sets.max() + 1)[sets] % 2, noise(kind, sets.max() + 1, rng)[sets]
    given = {
        "paired": {"pair": 4.0 * y[:, None] + rng.normal(size=(COUNT, 4))},
        "same": {"same": sets},
        "groups": {"groups": sets},
        "labelled": {"objective": "supcon"},
    }
    return near_copies(kind, X, rng) if rule in ("same", "groups") else X, y, given.get(rule, {})


@pytest.mark.parametrize("rule", ["augment", "paired", "same", "labelled", "groups", "copies"])
@pytest.mark.parametrize("kind", ["table", "text", "signal", "image"])
def test_without_information_nothing_helps_or_scores_above_chance(kind, rule, rng):
    X, y, given = uninformative(kind, rule, rng)
    model = fit(X, y, **given, steps=10 if kind == "image" else 40, batch_size=120, dim=32)
    order = rng.permutation(COUNT)
    result = model.evaluate(X[order], y[order])
    assert "helped" not in (model.verdict_.status, result["verdict"]) and model.verdict_.scores
    scores = [*model.verdict_.scores.values(), *([*s.values()] for s in result["linear"].values())]
    scores.append([*result["knn"]["embedding"].values()])
    # A little above a half, since some of so many 95% intervals miss.
    assert max(low for _, low, _ in scores) < 0.55
    with pytest.raises(InputError, match="trained on"):
        model.evaluate(X, y, test=X[order], test_y=y[order])


def test_compare_and_the_choice_of_predictor_follow_the_rule(rng):
    X, y, given = uninformative("table", "paired", rng)
    rows = twoview.compare(X, y, objectives=["clip", "cca"], **given, max_time=0.5, verbose=False)
    assert all(row["verdict"] != "helped" and row["low"] < 0.55 for row in rows)
    # The embedding has memorised these pairs, but only the columns predict new items.
    X[:, 0] += 0.7 * y
    pair = np.hstack([X[:, 1:] + 0.1 * rng.normal(size=(COUNT, 59))])
    assert "embedding" not in fit(X, y, pair, steps=60, dim=4).predict_with_confidence(X).basis


@pytest.mark.parametrize("options", [{"steps": None}, {"steps": 40}], ids=["cca", "clip"])
@pytest.mark.parametrize("labelled_at_fit", [True, False])
def test_small_paired_data_is_cross_fitted(options, labelled_at_fit):
    x, z = gaussians(80, 3, 0.95)
    y = x[:, 0] > 0
    model = fit(x, y if labelled_at_fit else None, z, **options)
    result = model.evaluate(x, y, pair=None if labelled_at_fit else z)
    assert result["tested"] > 75 and result["linear"]["embedding"]["value"] > 0.8


def test_a_trained_item_is_known_when_rounded_or_retyped(rng, tmp_path):
    for kind in ("table", "text"):
        X, y, given = uninformative(kind, "labelled", rng)
        model = fit(X, y, **given)
        again = [f"{text.upper()}!" for text in X] if kind == "text" else X.round(3)
        assert model.evaluate(again, y)["tested"] == len(model.plan_.held_out)


def test_a_trained_item_is_known_by_its_id_when_a_column_has_changed(rng):
    X, y = pd.DataFrame(rng.normal(size=(200, 20))), rng.integers(2, size=200)
    model = fit(X, y, objective="supcon")
    assert model.evaluate(X.round(0), y)["tested"] <= len(model.plan_.held_out)
    assert model.evaluate(pd.DataFrame(rng.normal(size=X.shape)), y)["tested"] == 200


def test_a_trained_recording_is_known_when_trimmed(rng):
    frame, y = pd.DataFrame(rng.normal(size=(4000, 2))), np.arange(4000) // 40 % 2
    model = fit(frame, y, window=40, stride=10, objective="supcon")
    with pytest.raises(InputError, match="trained on"):
        model.evaluate(frame[3:], y[3:])
    assert model.evaluate(pd.DataFrame(rng.normal(size=(4000, 2))), y)["tested"] > 390


def test_small_tight_classes_are_no_copies(rng):
    X = np.eye(3).repeat(8, 0) * 50 + rng.normal(size=(24, 3)) / 2
    assert fit(X, np.arange(24) // 8).verdict_.scores["embedding"][0] == 1


def test_supcon_counts_the_labels_that_trained_it(rng):
    X = rng.normal(size=(300, 4))
    verdict = fit(X, X[:, 0] > 0, objective="supcon").verdict_
    assert verdict.labels == 270 and "270 that trained the embedding" in verdict.headline


def patients(rng, count=30):
    patient = np.arange(10 * count) // 10
    frame = pd.DataFrame(
        rng.normal(size=(count, 20))[patient] + rng.normal(size=(10 * count, 20)) / 4
    )
    return frame.add_prefix("m").assign(patient=patient, ill=rng.integers(2, size=count)[patient])


def test_the_run_remembers_its_groups_or_asks_for_them(rng):
    frame = patients(rng)
    old, new = frame[::2], frame[1::2]
    by_name, by_array = fit(old, "ill", groups="patient"), fit(old.iloc[:, :20], groups=old.patient)
    assert by_name.evaluate(new, "ill")["linear"]["raw"]["value"] < 0.75
    assert by_array.evaluate(old.iloc[::-1, :20], old.ill[::-1])["linear"]["raw"]["value"] < 0.75
    with pytest.raises(InputError, match="give groups"):
        by_array.evaluate(new.iloc[::-1, :20], new.ill[::-1])
    assert by_name.evaluate(old[:100], "ill", test=new)["tested"] == 50


def test_new_items_of_a_trained_group_are_not_scored(rng):
    frame = patients(rng)
    model = fit(frame[:200:2], "ill", groups="patient", objective="supcon")
    assert model.evaluate(frame[1::2], "ill")["tested"] == 50 + len(model.plan_.held_out)


def test_rows_of_a_few_categories_are_no_copies(rng):
    X = pd.DataFrame(rng.choice(list("abc"), (400, 3)), columns=["first", "second", "third"])
    y = (X["first"] == "a").to_numpy() ^ (rng.random(400) < 0.1)
    assert fit(X).evaluate(X, y)["linear"]["raw"]["low"] > 0.8
    assert fit(X).evaluate(X[:340], y[:340], test=X[340:], test_y=y[340:])["tested"] == 60


@pytest.mark.parametrize("objective", ["simclr", "supcon"])
def test_one_recording_is_judged_on_separate_stretches(objective, rng):
    step = np.arange(12_000)
    state, options = step // 300 % 2, {"window": 40, "stride": 10, "objective": objective}
    wave = np.sin(step * (0.2 + 0.5 * state)) + 0.1 * rng.normal(size=len(step))
    assert fit(pd.DataFrame({"a": wave}), state, **options).verdict_.scores["embedding"][0] > 0.8
    levels = rng.normal(size=(40, 12))[step // 300] + 0.3 * rng.normal(size=(len(step), 12))
    verdict = fit(pd.DataFrame(levels), state, **options).verdict_
    assert verdict.status != "helped" and all(low < 0.55 for _, low, _ in verdict.scores.values())


def test_a_recording_with_one_stretch_of_each_class_cannot_be_judged(rng):
    frame = pd.DataFrame({"a": rng.normal(size=2000).cumsum()})
    assert "recording" in fit(frame, np.arange(2000) // 1000, window=20).verdict_.headline


def test_overlap_is_that_of_any_two_windows(rng):
    for _ in range(50):
        spans = np.cumsum(rng.integers(1, [60, 9], (20, 2)), axis=1)
        rows = rng.permutation(20)[:4]
        wanted = ((spans[:, :1] < spans[rows, 1]) & (spans[:, 1:] > spans[rows, 0])).any(1)
        np.testing.assert_array_equal(overlapping(spans, rows), wanted)
