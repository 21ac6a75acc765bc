"""The labels that a run keeps, and the session that edits them."""

import copy
import os
import pickle
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import KINDS, fit, picture_folder, table, texts

import twoview
from twoview.data.contents import content_hashes
from twoview.data.kept_labels import FILE, TYPED, Entry, KeptLabels
from twoview.data.reading import Given
from twoview.run.editing import ConflictError
from twoview.run.labelling import Labelling
from twoview.run.saving import open_run


def session_on(folder, X):
    run = open_run(Path(folder))
    return Labelling(run, run.read(Given(X)), False, Path(folder))


def first_labels(y, count=12, prefix=""):
    return {f"{prefix}{at}": f"class {label}" for at, label in enumerate(y[:count])}


@pytest.mark.parametrize("kind", KINDS)
def test_a_session_leads_to_a_predictor_for_new_items(kind):
    (X, y), (new, truth) = KINDS[kind](), KINDS[kind](seed=1)
    model = fit(X, steps=30)
    session, ids = model.labelling(X), twoview.read(X).ids
    for _ in range(2):
        chosen = session.suggested(9)
        assert len({*chosen}) == 9 and all(map(session.is_open, chosen))
        session.label({name: int(y[ids.index(name)]) for name in chosen})
        session.relearn()
    [name] = session.suggested(1)
    assert any(part is not None and len(part) for part in session.item(name))
    assert session.change.labels == 9 and sum(session.counts().values()) == 18
    guessed = [session.guess(name)[0][0] for name in ids]
    assert np.mean(guessed == y) > 0.8 and np.mean(session.predictions()["label"] == y) > 0.8
    assert model.score(new, truth) > 0.7 and model.classes_.dtype.kind == "i"


def test_labels_can_be_changed_merged_and_undone_in_any_order(rng):
    X, _ = table(40)
    session, states = fit(X).labelling(X), []
    for _ in range(40):
        before, name = session.state.kept.entries, f"r{rng.integers(8)}"
        if (action := rng.integers(4)) == 0 and session.counts():
            session.rename(rng.choice([*session.counts()]), rng.choice(["a", "b", "c"]))
        elif action == 1 and session.is_open(name):
            session.skip(name)
        else:
            session.label({name: rng.choice(["a", "A ", "b", None])})
        states.append(before)
        assert len({name.lower() for name in session.counts()}) == len(session.counts())
    for before in reversed(states):
        assert session.undo() and session.state.kept.entries == before
    assert session.undo() == []


@pytest.mark.parametrize("label", ["?", "N/A", "unlabelled", "x" * 201, "['a', 'b']"])
def test_a_label_that_could_not_be_read_back_is_refused(label):
    X, _ = table(20)
    session = fit(X).labelling(X)
    session.label({"r0": "a"})
    with pytest.raises(twoview.InputError):
        session.label({"r1": label})
    assert session.counts() == {"a": 1}


def test_numbers_are_labels_too(rng):
    X = rng.normal(size=(300, 3))
    model = fit(X)
    session = model.labelling(X)
    session.label({name: f"{X[int(name), 0]:.2f}" for name in session.suggested(20)})
    session.relearn()
    assert abs(session.guess("7")[0][0] - X[7, 0]) < 0.4 and model.predict(X).dtype.kind == "f"
    for label, cause in (("tall", "not a number"), ("1,200", "decimals or thousands")):
        with pytest.raises(twoview.InputError, match=cause):
            session.label({"7": label})


def test_check_items_get_no_guess_and_give_the_accuracy(tmp_path):
    X, y = texts()
    fit(X, run_dir=tmp_path, steps=30)
    session = session_on(tmp_path, X)
    session.label(first_labels(y))
    drawn = session.draw_checks(20)
    session.relearn()
    shown = [*session.suggested(100), *session.unsure(), *session.predicted_as("class 1")]
    assert {*drawn}.isdisjoint(shown) and not any(map(session.guess, drawn))
    assert session.accuracy() is None
    session.label({name: f"class {y[int(name)]}" for name in drawn[:8]})
    with pytest.warns(UserWarning, match="12 of the check items have no label"):
        assert twoview.load(tmp_path).predict_with_confidence(X).accuracy.count == 8
    session.label({name: f"class {y[int(name)]}" for name in drawn})
    assert session.accuracy().count == 20
    assert fit(X, run_dir=tmp_path, overwrite=True).accuracy_.count == 20


def test_a_wrong_label_is_suspected_and_items_are_found():
    X, y = texts()
    session = fit(X, steps=60).labelling(X)
    session.label(first_labels(y, 45) | {"0": "class 1"})
    assert session.suspects() == {"0": "class 0"}
    assert sorted(int(name) for t in session.topics for name in t.examples) == [*range(200)]
    assert (
        session.search(X[50][:15].upper())[0]
        == "50"
        == session.search("50")[0]
        == session.alike("50")[0]
    )
    assert (y[np.array(session.search(X[50])[:10], int)] == y[50]).all()


def test_kept_labels_follow_their_items_and_no_others(cli):
    frame, y = table()
    frame.drop(columns="id").to_csv("data.csv", index=False)
    cli("fit data.csv -o run --steps 5 --no-report")
    session_on("run", "data.csv").label(first_labels(y))
    table(seed=1)[0].drop(columns="id").to_csv("other.csv", index=False)
    with pytest.raises(SystemExit, match="for other items"):
        cli("predict run other.csv -o out.csv")
    order = np.argsort(frame.price.to_numpy())
    frame.iloc[order, :0:-1].assign(note="new").to_csv("sorted.csv", index=False, sep=";")
    cli("suggest run sorted.csv -n 108 -o todo.csv")
    assert sorted(order[pd.read_csv("todo.csv").id]) == [*range(12, 120)]
    for data, truth in (("sorted", y[order]), ("other", y)):
        assert "from 12 labels" in cli(f"predict run {data}.csv -o out.csv")
        assert (pd.read_csv("out.csv").label.str[-1].astype(int) == truth).mean() > 0.9
    session_on("run", "data.csv").label({"20": "class 0"})
    assert "not learned from all" in cli("predict run other.csv -o out.csv")
    cli("fit data.csv -o run --steps 5 --no-report --overwrite")
    assert "from 13 labels" in cli("predict run other.csv -o out.csv")


def test_a_column_that_holds_the_kept_labels_is_no_input_after_a_refit(tmp_path, rng):
    frame = pd.DataFrame(rng.normal(size=(100, 60))).add_prefix("feature | ")
    frame["grade"] = np.where(np.arange(100) < 60, rng.choice(["low", "high"], 100), None)
    fit(frame, "grade", run_dir=tmp_path)
    again = fit(frame, run_dir=tmp_path, overwrite=True)._run
    assert again.classifier.label_count == 60 and "grade" not in again.kinds[0].inputs


def test_given_labels_replace_earlier_ones_and_typed_ones_are_added():
    X, y = table()
    names = np.array(["class 0", "class 1"], object)[y]
    model = fit(X, np.where(np.arange(120) < 10, names, None))
    assert min(int(name[1:]) for name in model.suggest(X, 110)["id"]) == 10
    model.labelling(X).label({"r50": "class 0", "r20": "class 1"})
    later = np.where(np.arange(120) // 10 == 2, names, None)
    with pytest.warns(UserWarning, match="1 of the labels were corrected"):
        assert model.predict_with_confidence(X, later).basis.startswith("11 labels")
    with pytest.warns(UserWarning, match="other classes"):
        assert {*model.predict(X, np.where(later == None, None, y), keep=True)} == {0, 1}  # noqa: E711
    assert {*model.predict(X)} == {0, 1}


def test_a_few_labels_do_not_replace_a_predictor_from_many(tmp_path):
    photos = picture_folder(tmp_path / "photos")
    model = fit(photos)
    session = model.labelling(photos)
    session.label({"a/00.png": "a", "b/01.png": "b"})
    assert not session.save() and model._run.classifier.label_count == 24
    session.label({"a/00.png": "across", "b/01.png": "down"})
    assert {*model.predict(photos)} == {"across", "down"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_whose_name_is_no_text_can_be_labelled_and_predicted(cli):
    photos = picture_folder(Path("photos"))
    (photos / "a/00.png").rename(photos / os.fsdecode(b"a/caf\xe9.png"))
    cli("fit photos -o run --steps 2 --encoder scratch")
    session = session_on("run", photos)
    session.label({session.search("caf")[0]: "one", "b/01.png": "two"})
    for command in ("suggest", "predict"):
        cli(f"{command} run photos -o {command}.csv")
    assert (
        session.labels()["id"][0] == "a/caf\\xe9.png" and "one" in Path("predict.csv").read_text()
    )


def test_a_copy_of_a_model_shares_no_labels():
    X, y = table(40)
    model = fit(X)
    model.labelling(X).label(first_labels(y, 4, "r"))
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        other.labelling(X).label({"r9": "class 1"})
        assert len(other.labelling(X).labelled()) == 5 and len(model.labelling(X).labelled()) == 4


def test_two_sessions_and_a_save_lose_no_label(tmp_path):
    X, _ = table(40)
    model = fit(X, run_dir=tmp_path)
    first, second = session_on(tmp_path, X), session_on(tmp_path, X)
    first.label({"r0": "a"})
    with pytest.raises(ConflictError):
        second.label({"r0": "b"}, {"r0": ""})
    second.label({"r1": "b"})
    model.predict(X, ["b", "a", "a"] + [None] * 37, keep=True)
    model.save(tmp_path)
    assert [*pd.read_csv(tmp_path / FILE).label] == ["a", "b", "a"]


def test_saving_over_a_run_keeps_what_was_typed_but_not_what_it_was_given(tmp_path):
    X, _ = table(40)
    fit(X, ["a", "b", "a"] + [None] * 37, run_dir=tmp_path)
    session_on(tmp_path, X).label({"r9": "b"})
    fit(X, ["b", "a"] + [None] * 38).save(tmp_path, overwrite=True)
    rows = pd.read_csv(tmp_path / FILE)
    assert dict(zip(rows.id, rows.label, strict=True)) == {"r0": "b", "r1": "a", "r9": "b"}


def test_writers_that_overlap_lose_nothing(tmp_path):
    def write(name):
        kept = KeptLabels()
        for at in range(25):
            kept = kept.changed([Entry(f"{name}{at}", at, "", "x", TYPED)]).merged(tmp_path)

    writers = [threading.Thread(target=write, args=name) for name in "abc"]
    for step in (threading.Thread.start, threading.Thread.join):
        [*map(step, writers)]
    assert len(KeptLabels().merged(tmp_path).labelled) == 75


def test_any_text_survives_the_file_and_is_no_formula(tmp_path, rng):
    pieces = [*"=+-@'\",;\n é漢<>1", "cmd"]
    words = ["".join(rng.choice(pieces, 5)).strip() or "x" for _ in range(200)]
    entries = [Entry(w, at, w, w, TYPED, at % 2 == 0) for at, w in enumerate(words)]
    KeptLabels().changed(entries).merged(tmp_path)
    assert KeptLabels().merged(tmp_path).labelled == entries
    assert not pd.read_csv(tmp_path / FILE).label.str.startswith(("=", "@")).any()


def test_a_file_that_cannot_be_understood_is_named_and_left_alone(tmp_path):
    X, _ = table(20)
    fit(X, run_dir=tmp_path)
    (tmp_path / FILE).write_text("id;label\nr0;a\n")
    with pytest.raises(twoview.InputError, match=FILE):
        fit(X, run_dir=tmp_path, overwrite=True)
    assert (tmp_path / FILE).read_text() == "id;label\nr0;a\n"


def test_a_content_hash_depends_on_the_item_alone(tmp_path, rng):
    def hashes(data):
        items = twoview.read(data).items
        return content_hashes(items, items.columns).tolist()

    X = rng.normal(size=(30, 3)).round(4)
    X[3, 1], frame = np.nan, pd.DataFrame(X, columns=[*"abc"], copy=False)
    frame.to_csv(tmp_path / "x.csv", index=False)
    assert hashes(X) == hashes(frame) == hashes(tmp_path / "x.csv") and len({*hashes(X)}) == 30
    assert hashes(["1.50", "two words"]) == hashes(["1.5"]) + hashes({"text": [" two words"]})
    (tmp_path / "a.csv").write_text("price,day,town\n1200.5,2024-03-05,Köln\n,2024-12-01,Oslo\n")
    (tmp_path / "b.csv").write_text(
        "price;day;town\n1.200,50 €;5.3.2024;KÖLN\nn/a;01.12.2024;oslo \n"
    )
    assert hashes(tmp_path / "a.csv") == hashes(tmp_path / "b.csv")
    # Part of the run format
    assert hashes({"a": [1.5], "b": ["x"]}) == [10780011833469567124]
