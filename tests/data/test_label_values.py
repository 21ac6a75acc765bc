"""Labels that are not what they seem."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import fit, picture_folder, table

import twoview
from twoview import InputError
from twoview.data.label_account import near_matches
from twoview.data.labels import labels_from

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("given", "classes"),
    [
        ([0, 1, 2, -1], [0, 1, 2]),
        ([0, 1] + [-1] * 20, [0, 1]),
        (["cat", "dog", -1], ["cat", "dog"]),
        (["cat", "dog", "NA", "unlabeled"], ["cat", "dog"]),
        (["0", "1", "NA", "."], ["0", "1"]),
        ([1] + [-1] * 20, [-1, 1]),
        ([-1, -1, 0, 1], [-1, 0, 1]),
        ([-2, -1, 0, 1, 2], [-2, -1, 0, 1, 2]),
        ([-1, 0, 1, 2, None], [-1, 0, 1, 2]),
        (["EU", "NA", "AS"], ["AS", "EU", "NA"]),
        (["cat", "dog", -1, None], ["cat", "dog"]),
        ([0, 1, -100, None], [0, 1]),
        (["1", "1.0", "01", "2"], ["01", "1", "2"]),
        (["mild", "none"], ["mild", "none"]),
    ],
)
def test_a_mark_is_a_gap_only_where_it_plainly_is(given, classes):
    assert labels_from(given).classes == classes


@pytest.mark.parametrize("mark", ["NA", "#DIV/0!", "-1"])
def test_numbers_stay_numbers_beside_gaps(mark):
    labels = labels_from(["1.5", "2.25", "7", mark, mark])
    assert labels.classes is None and labels.known.tolist() == [0, 1, 2]


def test_pandas_and_numpys_own_gaps_are_gaps():
    X, y = RNG.normal(size=(6, 2)), ["a", "b", None] * 2
    masked = np.ma.masked_equal([b"a", b"b", b"c"] * 2, b"c")
    for given in (pd.Series(y).convert_dtypes(), masked):
        assert fit(X, given)._run.labels == [("0", "a"), ("1", "b"), ("3", "a"), ("4", "b")]


def test_a_stray_text_among_measurements_is_named():
    with pytest.raises(InputError, match="'12 kg'"):
        labels_from([*RNG.normal(size=20), "12 kg"])


@pytest.mark.parametrize(
    ("values", "are_numbers"),
    [
        (RNG.normal(40, 14, 800).clip(0).round(), True),
        (RNG.integers(18, 80, 300), True),
        (RNG.integers(90_000, 500_000, 12), True),
        ([23, 45, 67, 31, 52, 38, 29, 71], True),
        (RNG.integers(77, size=231), False),
        (RNG.integers(77, size=10), False),
        (RNG.integers(101, 126, 500), False),
        (RNG.choice(RNG.integers(10_000, 99_999, 40), 400), False),
    ],
)
def test_whole_numbers_are_told_from_codes(values, are_numbers):
    assert (labels_from(np.asarray(values).tolist()).classes is None) == are_numbers


def test_a_guess_is_stated_and_target_settles_it_for_good(tmp_path):
    X, ages = RNG.normal(size=(200, 3)), RNG.integers(40, size=200)
    assert "set target to numbers" in str(fit(X, ages).verdict_)
    fit(X, target="numbers").save(tmp_path)
    assert (twoview.load(tmp_path).predict(X, ages) % 1).any()


def test_every_command_shows_its_labels(cli):
    frame, y = table()
    frame.assign(y=np.where(y, "big", "small"), size=frame.height**3).to_csv("t.csv", index=False)
    shown = "120 of 120 items have labels, 2 classes: 'big' 60, 'small' 60."
    for line in (
        "fit t.csv -o run --steps 2 --no-report --columns price,town",
        "predict run t.csv -o out.csv",
        "evaluate run t.csv",
        "compare t.csv --steps 2 --objectives simclr",
    ):
        assert shown in cli(f"{line} --label y")
    assert "numbers from" in cli("predict run t.csv -o out.csv --label size")


def test_split_folders_are_no_classes_but_a_train_among_vehicles_is(tmp_path):
    for split in ("train", "Validation", "seg_test/seg_test"):
        picture_folder(tmp_path / "set" / "data" / split, 2)
    picture_folder(tmp_path / "vehicles", 4)
    Path(tmp_path, "vehicles", "b").rename(tmp_path / "vehicles" / "train")
    assert twoview.read(tmp_path / "set").labels.classes == ["a", "b"]
    assert twoview.read(tmp_path / "vehicles").labels.classes == ["a", "train"]


def test_near_matches_are_named_and_distinct_classes_are_not():
    slips = {"positive": 9, "postive": 1, "cat": 9, "cats": 8, "new york": 9, "New-York": 7}
    assert len(near_matches(slips)) == 3
    distinct = {"cat": 9, "car": 1, "class 1": 9, "class 2": 1, "type a": 9, "type b": 1}
    assert not near_matches(distinct | {"C": 9, "C++": 1, "male": 9, "female": 1})


def test_classes_that_were_never_met_are_named():
    frame, y = table()
    names = np.array(["small", "large"])[y]
    model, test = fit(frame, names), table(seed=1)[0].assign(id=lambda t: "t" + t.id)
    with pytest.warns(UserWarning, match="'huge' .60 items., which count as wrong"):
        model.evaluate(frame, names, test=test, test_y=np.array(["small", "huge"])[y])
    with pytest.raises(InputError, match="spell them alike"):
        model.evaluate(frame, names, test=test, test_y=y)
    with pytest.warns(UserWarning) as notes:
        model.predict(frame, pd.Series(names).where(frame.index != 0, "smal"))
    assert "nearly match" in str(notes[0].message) and "not met" in str(notes[1].message)
