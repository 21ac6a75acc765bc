"""The label is never an input, and it reaches the item that it was written for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import KINDS, fit, signals, table

import twoview
from twoview import InputError
from twoview.data.columns import counts_rows

Y = np.random.default_rng(1).integers(3, size=120)
NAMES = np.array(["low", "mid", "top"])[Y]
NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=list("abc"))
FEW = np.where(np.arange(120) < 6, NAMES, None)
LEAKS = {
    "by name": (NOISE.assign(grade=Y), pd.Series(Y > 0, name="Grade")),
    "with gaps": (NOISE.assign(grade=FEW), FEW),
    "a few of many": (NOISE.assign(grade=NAMES), FEW),
    "recoded": (NOISE.assign(grade=NAMES), 2 - Y),
    "a second copy": (NOISE.assign(grade=NAMES, code=Y), "grade"),
    "indicators": (pd.get_dummies(NOISE.assign(grade=NAMES)), Y),
    "numbers": (NOISE.assign(price=np.arange(120) ** 0.5), np.arange(120) ** 0.5),
    "corrected since": (NOISE.assign(grade=NAMES), np.r_[NAMES[:-4], NAMES[:4]]),
    "on a log scale": (
        NOISE.assign(price=np.exp(NOISE.a * NOISE.b)),
        (NOISE.a * NOISE.b).to_numpy(),
    ),
    "in an array": (np.c_[NOISE, Y], Y),
}


def inputs(model, side=0):
    return model._run.kinds[side].inputs


@pytest.mark.parametrize("leak", LEAKS)
def test_a_column_that_holds_the_label_is_no_input(leak):
    X, y = LEAKS[leak]
    model = fit(X, y)
    assert len(inputs(model)) == 3 and len(model.transform(X)) == 120
    if not isinstance(y, str):
        with pytest.raises(InputError, match="as an input"):
            fit(X).evaluate(X, y)
    if leak in ("by name", "with gaps"):
        with pytest.raises(InputError, match="as an input"):
            fit(X).predict(X, y)


def test_nor_from_a_file_the_second_view_or_a_channel(tmp_path):
    pd.DataFrame({"id": [0, 1, 2], "label": list("xyx")}).to_csv(tmp_path / "l.csv", index=False)
    assert inputs(fit(NOISE.assign(label=Y), tmp_path / "l.csv")) == list("abc")
    assert inputs(fit(NOISE, Y, (NOISE * 2).assign(code=Y)), 1) == list("abc")
    with pytest.raises(InputError, match="holds the label"):
        fit(twoview.read(NOISE.assign(code=Y), columns="a,code"), Y)
    assert inputs(fit(NOISE.assign(code=Y), Y, window=4)) == list("abc")


def test_a_good_feature_is_not_taken_for_the_label():
    frame, y = table()
    few = np.where(np.arange(120) < 10, y, None)
    assert {"town", "flag"} <= {*inputs(fit(frame.assign(flag=y ^ (np.arange(120) > 110)), few))}


@pytest.mark.parametrize("count", [8, 50, 3000, 100_000])
def test_a_counter_is_known_at_any_size_and_a_measurement_is_not(count, rng):
    rows = np.arange(float(count))
    counters = [rows, rows + 1, 10 * rows + 1000, rng.permutation(rows)]
    if count >= 50:
        kept = np.flatnonzero(rng.random(2 * count) < 0.5).astype(float)
        counters += [kept, rng.permutation(kept), np.tile(rows, 2)]
    assert all(map(counts_rows, counters))
    measured = [rng.integers(top, size=count) for top in (2, 90, count, 10**9)]
    assert not any(counts_rows(values.astype(float)) for values in measured)


def test_counters_and_stored_indexes_are_left_out(tmp_path, rng):
    large = pd.DataFrame({"a": rng.normal(size=30_000), "n": rng.permutation(30_000)})
    assert inputs(fit(large)) == ["a"] and inputs(fit(large.to_numpy())) == ["x0"]
    for name in (None, "key"):
        NOISE.set_axis(pd.Index(rng.normal(size=120), name=name)).to_parquet(tmp_path / "t.parquet")
        assert inputs(fit(tmp_path / "t.parquet")) == list("abc")


def test_columns_with_names_match_by_name():
    frame = NOISE.set_axis(["x0", "x1", "x2"], axis=1)
    for model in (fit(frame), fit(frame.to_numpy())):
        np.testing.assert_array_equal(model.transform(frame.iloc[:, ::-1]), model.transform(frame))
    with pytest.raises(InputError, match="no column 'x0'"):
        fit(frame).transform(NOISE)


def labels_of(data):
    return [data.labels.shown(row) for row in range(len(data))]


@pytest.mark.parametrize("keys", [[f"c{at}" for at in range(120)], np.arange(120)[::-1]])
@pytest.mark.parametrize("extra", [{}, {"checked_by": "Ann"}])
def test_a_labels_file_is_joined_on_its_key_or_refused(keys, extra, tmp_path):
    path = tmp_path / "labels.csv"
    pd.DataFrame({"customer": keys, "label": NAMES} | extra).sample(frac=1).to_csv(
        path, index=False
    )
    assert labels_of(twoview.read(NOISE.assign(customer=keys), labels=path)) == list(NAMES)
    with pytest.raises(InputError, match="'customer'"):
        twoview.read(NOISE, labels=path)


def test_ids_that_could_be_record_numbers_or_a_column_are_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("id,label\n1,a\n2,b\n")
    with pytest.raises(InputError, match="--id customer_id"):
        twoview.read(NOISE.assign(customer_id=range(1, 121)), labels=tmp_path / "labels.csv")


@pytest.mark.parametrize("kind", KINDS)
def test_suggested_labels_follow_their_items_when_the_data_is_sorted(kind, tmp_path, rng):
    X, y = KINDS[kind](60)
    X, path = X.drop(columns="id") if kind == "table" else X, tmp_path / "todo.csv"
    model, order = fit(X), rng.permutation(60)
    todo = pd.DataFrame(model.suggest(X, 8))
    todo.assign(label=y[todo.id.astype(int)]).to_csv(path, index=False)
    moved = X.iloc[order] if kind == "table" else [X[row] for row in order]
    labels = twoview.read(moved, labels=path).labels
    assert {*order[labels.known]} == {*todo.id.astype(int)}
    np.testing.assert_array_equal(labels.values[labels.known], y[order][labels.known])
    pd.read_csv(path)[["id", "label"]].to_csv(path, index=False)
    assert len(model.predict(X, path)) == 60
    with pytest.raises(InputError, match="another order"):
        model.predict(moved, path)


def test_a_file_that_a_spreadsheet_respelled_is_matched_or_refused(tmp_path):
    X, path = NOISE.assign(site=np.arange(120) // 60), tmp_path / "todo.csv"
    model, moved = fit(X), X.sort_values(["site", "a"])
    todo = pd.DataFrame(model.suggest(X, 9))
    todo.assign(label=Y[todo.id.astype(int)]).round(2).to_csv(path, index=False)
    assert {*moved.index[twoview.read(moved, labels=path).labels.known]} == {*todo.id.astype(int)}
    pd.read_csv(path).assign(a="###", b="###", c="###").to_csv(path, index=False)
    assert len(model.predict(X, path)) == 120
    with pytest.raises(InputError, match="another order"):
        model.predict(moved, path)


def test_a_series_in_another_order_than_its_frame_is_refused():
    with pytest.raises(InputError, match="another order"):
        fit(NOISE.sort_values("a"), pd.Series(Y))


def test_two_tables_are_joined_on_a_shared_key():
    keys = [f"c{at}" for at in range(120)]
    first, second = NOISE[["a"]].assign(customer=keys), NOISE[["b"]].assign(customer=keys)
    found = twoview.read(first, pair=second[::-1].reset_index(drop=True)).pair
    assert found.values["b"].to_pylist() == list(NOISE.b)


@pytest.mark.parametrize("source", ["folder", "table"])
def test_the_labels_of_windows_are_taken(source, cli):
    X, y = signals(6)
    frames = [pd.DataFrame(signal.T, columns=["u", "v"]) for signal in X]
    Path("folder").mkdir()
    for at, frame in enumerate(frames):
        frame.to_csv(f"folder/r{at}.csv", index=False)
    named = [frame.assign(walk=f"r{at}") for at, frame in enumerate(frames)]
    pd.concat(named).to_csv("table.csv", index=False)
    data, how = ("folder", "") if source == "folder" else ("table.csv", "--groups walk")
    cli(f"fit {data} {how} -o run --window 32 --steps 9 --no-report")
    cli(f"suggest run {data} -n 6 -o todo.csv")
    todo = pd.read_csv("todo.csv")
    todo.assign(label=y[todo.id.str[1].astype(int)]).to_csv("todo.csv", index=False)
    pd.concat(named[::-1]).to_csv("table.csv", index=False)
    cli(f"predict run {data} --labels todo.csv -o out.csv")
    found = pd.read_csv("out.csv")
    assert list(found.label) == list(y[found.id.str[1].astype(int)]) and len(found) == 12
    read = twoview.read(data, labels="todo.csv", groups="walk" if how else None)
    assert list(twoview.load("run").predict(read).astype(int)) == list(found.label)
