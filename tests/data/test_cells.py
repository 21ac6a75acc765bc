"""A cell's type decides what it is, and nothing is turned into text."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from made_up import fit, pictures, signals, table, texts
from PIL import Image

import twoview
from twoview import InputError

VECTORS = np.random.default_rng(0).normal(size=(40, 6)).round(3)
Y = np.arange(40) % 2


def png(picture):
    Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_lists_of_numbers_are_numbers_in_any_container():
    frame = pd.DataFrame({"v": VECTORS.tolist(), "y": Y})
    model, wanted = fit(frame, "y"), fit(VECTORS).transform(VECTORS)
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv", index=False)
    frame.assign(v=[*VECTORS]).to_csv("printed.csv", index=False)
    frame.to_json("t.jsonl", orient="records", lines=True)
    tensors = pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS)})
    frame.assign(v=[*map(tuple, VECTORS)]).to_csv("tuples.csv", index=False)
    files = "tuples.csv", "t.parquet", "t.csv", "printed.csv", "t.jsonl"
    for given in (*files, pl.DataFrame({"v": VECTORS}), tensors, VECTORS):
        np.testing.assert_allclose(model.transform(given), wanted, atol=1e-5)
    with pytest.raises(InputError, match="'v'"):
        model.transform(pd.DataFrame({"v": np.tile(VECTORS, 2).tolist()}))


def test_a_label_within_a_list_is_no_input():
    model = fit(pd.DataFrame({"v": [*np.c_[VECTORS, Y]]}), Y)
    assert model._run.kinds[0].inputs == [f"v[{at}]" for at in range(6)]


def test_uneven_and_nested_lists_are_signals():
    X = [signal[:, : 50 + at % 9] for at, signal in enumerate(signals(20)[0])]
    wanted = fit(X).transform(X)
    channels = pd.DataFrame({"u": [s[0] for s in X], "v": [s[1] for s in X]})
    for frame in (pd.DataFrame({"s": X}), channels):
        np.testing.assert_allclose(fit(frame).transform(frame), wanted, atol=1e-5)
    np.testing.assert_allclose(
        fit(channels).transform(channels.iloc[:1, ::-1]), wanted[:1], atol=1e-4
    )


@pytest.mark.parametrize("cell", [png, lambda p: {"bytes": png(p), "path": None}, Image.fromarray])
def test_pictures_in_cells_are_pictures(cell):
    X, y = pictures(12)
    frame = pd.DataFrame({"image": [*map(cell, X)], "fine": y, "coarse": y + 5})
    model = fit(frame, encoder="scratch", report=True)
    np.testing.assert_array_equal(model.transform(frame), fit(X, encoder="scratch").transform(X))
    todo = pd.DataFrame(model.suggest(frame[["image"]], 4))
    todo.assign(label=todo.id.astype(int)).to_csv("todo.csv", index=False)
    labels = twoview.read(frame[["image"]][::-1], labels="todo.csv").labels
    assert sorted(11 - labels.known) == sorted(todo.id.astype(int))
    with pytest.raises(InputError, match="row 3 of column 'image'"):
        model.transform(frame.assign(image=frame.image.where(frame.index != 2, None)))


@pytest.mark.parametrize("cell", [{"a": 1}, ["x", "y"], {1, 2}, object(), b"no picture"])
def test_anything_else_is_refused_by_its_column(cell):
    frame = pd.DataFrame(VECTORS).assign(odd=[cell] * 40)
    with pytest.raises(InputError, match="'odd'"):
        fit(frame)
    assert fit(twoview.read(frame, columns="0,1")).transform(frame).shape[0] == 40


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
def test_several_labels_an_item_are_refused(suffix):
    frame = pd.DataFrame({"a": Y, "tags": [["x"], ["x", "y"]] * 20})
    frame.to_parquet("t.parquet"), frame.to_csv("t.csv", index=False)
    frame.to_json("t.jsonl", orient="records", lines=True)
    with pytest.raises(InputError, match=r"'tags' holds lists"):
        twoview.read(f"t.{suffix}", label="tags")
    with pytest.raises(InputError, match="holds lists"):
        twoview.read(VECTORS, labels=f"t.{suffix}", label="tags")


def test_paths_are_files_and_a_missing_one_is_named():
    words, names = texts(20)[0], [f"notes/take {at}.txt" for at in range(20)]
    Path("notes").mkdir()
    for name, text in zip(names, words, strict=True):
        Path(name).write_text(text)
    model = fit(pd.DataFrame({"file": names}), encoder="scratch")
    for given in (names, [*map(Path, names)], names[:1]):
        np.testing.assert_array_equal(model.transform(given), model.transform(words[: len(given)]))
    assert len(model.transform([f"{words[0]} report.pdf"])) == 1
    Path(names[3]).unlink()
    with pytest.raises(InputError, match=r"take 3\.txt"):
        fit(names)
    with pytest.raises(InputError, match=r"'clip'.*paths"):
        fit(pd.DataFrame({"clip": [name.replace(".txt", ".pdf") for name in names]}))
    assert fit(table(20)[0].assign(source=names))._run.kinds[0].left_out == {
        "source": "paths of files"
    }


def test_every_type_of_polars_is_read():
    frame = pl.from_pandas(table()[0])
    typed = frame.with_columns(pl.col("town").cast(pl.Categorical), pl.col("day").str.to_date())
    model = fit(frame)
    typed.write_parquet("t.parquet")
    for given in (typed, "t.parquet"):
        np.testing.assert_array_equal(model.transform(given), model.transform(frame))
    assert len(model.suggest(typed, 3)["town"]) == 3
    assert fit(pd.DataFrame(VECTORS).assign(band=pd.cut(VECTORS[:, 0], 3))).n_features_in_ == 7
