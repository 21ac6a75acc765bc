"""Compressed files, folders of parts, and other libraries' datasets."""

import gzip
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from made_up import fit, picture_folder, pictures, signals, table, texts
from PIL import Image
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision.datasets import ImageFolder

import twoview
from twoview import InputError
from twoview.data import containers

FRAME = table()[0]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells(source):
    data = twoview.read(source)
    return data.ids, data.items.values.to_pydict()


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "zst", "GZ"])
def test_a_compressed_table_is_the_table_inside_it(suffix):
    FRAME.to_csv("t.csv", index=False)
    path = Path(f"t.csv.{suffix}")
    if suffix == "zst":
        path.write_bytes(pa.compress(Path("t.csv").read_bytes(), "zstd"))
    else:
        FRAME.to_csv(path, index=False)
    assert cells(path) == cells("t.csv")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"{path} cannot be read"):
        twoview.read(path)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_excels_unicode_text_needs_no_flag(encoding):
    FRAME.to_csv("t.csv", index=False)
    content = ("\ufeff" + FRAME.to_csv(index=False, sep="\t", lineterminator="\r\n")).encode(
        encoding
    )
    Path("t.txt").write_bytes(content)
    Path("t.txt.gz").write_bytes(gzip.compress(content))
    assert cells("t.txt") == cells("t.txt.gz") == cells("t.csv")


def test_a_folder_of_parquet_parts_is_one_table():
    Path("parts").mkdir()
    for at in range(12):
        FRAME[10 * at : 10 * at + 10].to_parquet(f"parts/{at}.parquet", index=False)
    Path("parts/_SUCCESS").touch()
    assert cells("parts") == cells(FRAME)
    FRAME.to_parquet("by_town", partition_cols=["town"])
    labels = twoview.read("by_town", label="town")
    assert dict(zip(labels.ids, map(labels.labels.of, range(120)), strict=True)) == dict(
        zip(FRAME.id, FRAME.town, strict=True)
    )
    FRAME[["id"]].to_parquet("parts/odd.parquet")
    with pytest.raises(InputError, match=r"odd\.parquet.*'day'"):
        twoview.read("parts")


def test_parquet_files_with_a_clock_are_recordings():
    Path("walks").mkdir()
    for at, signal in enumerate(signals(4)[0]):
        pd.DataFrame({"time": range(64), "u": signal[0]}).to_parquet(f"walks/{at}.parquet")
    assert len(twoview.read("walks")) == 4


def test_quotes_never_merge_the_rows_of_a_tsv_file(rng):
    pieces = ['"', '""', "word ", '5"', '"Best']
    for _ in range(40):
        rows = [f"r{at}\t{''.join(rng.choice(pieces, 3))}\tx\n" for at in range(8)]
        Path("t.tsv").write_text("id\ttext\tnote\n" + "".join(rows))
        assert twoview.read("t.tsv").ids == [f"r{at}" for at in range(8)]
    quoted = pd.DataFrame({"a": ["x", "y", "z"], "text": ['say "a"\n\n"b"', "one\ntwo", "a\tb"]})
    quoted.to_csv("t.tsv", sep="\t", index=False)
    assert cells("t.tsv")[1]["text"] == list(quoted.text)
    Path("t.csv").write_text('id,text\nr0,"Best one\nr1,fine\nr2,it is 5"\n')
    with pytest.raises(InputError, match="quote"):
        twoview.read("t.csv")


def test_what_is_left_out_is_named_by_every_command(cli):
    picture_folder(Path("photos"))
    Path("photos/a/clip.mov").touch()
    frames = [Image.fromarray(picture) for picture in pictures(2)[0]]
    frames[0].save("photos/a/moving.gif", append_images=frames[1:])
    for line in (
        "fit photos -o run --steps 2 --no-report --encoder scratch",
        "embed run photos -o out.npz",
        "predict run photos -o out.csv",
        "suggest run photos -o todo.csv",
    ):
        said = cli(line)
        assert "a/clip.mov" in said and "moving.gif" in said


def test_further_sheets_are_named():
    with pd.ExcelWriter("t.xlsx") as book:
        FRAME.to_excel(book, index=False)
        FRAME.to_excel(book, sheet_name="March")
    with pytest.warns(UserWarning, match="'March'"):
        twoview.read("t.xlsx")


def test_torch_datasets_and_channels_first_tensors_give_the_same_vectors():
    X, y = pictures(24)
    model, tensor = fit(X, encoder="scratch"), torch.from_numpy(X).permute(0, 3, 1, 2)
    labelled, wanted = TensorDataset(tensor / 255, torch.from_numpy(y)), model.transform(X)
    for given in (tensor, [*tensor], TensorDataset(tensor), Subset(labelled, range(24)), iter(X)):
        np.testing.assert_allclose(model.transform(given), wanted, atol=1e-5)
    assert twoview.read(labelled).labels.values.tolist() == y.tolist()
    assert fit(ImageFolder(picture_folder(Path("photos"))), encoder="scratch").verdict_.scores
    with pytest.raises(InputError, match="not normalised"):
        model.transform((tensor / 255 - 0.5) / 0.2)


def test_datasets_that_cannot_be_taken_are_refused(monkeypatch):
    rows = torch.zeros(30, 4)
    with pytest.raises(InputError, match=r"\.dataset"):
        twoview.read(DataLoader(rows))
    with pytest.raises(InputError, match="as pair"):
        twoview.read(TensorDataset(rows, rows))
    with pytest.raises(InputError, match="'train'"):
        twoview.read(datasets.DatasetDict(train=datasets.Dataset.from_dict({"a": [1]})))
    monkeypatch.setattr(containers, "MAX_LOADED_BYTES", 400)
    with pytest.raises(InputError, match="of memory"):
        twoview.read(TensorDataset(rows))


def test_a_hugging_face_dataset_is_read_in_its_own_order():
    X, y = pictures(12)
    order = [*range(11, -1, -1)]
    given = datasets.Dataset.from_dict({"image": [*map(Image.fromarray, X)], "label": y}).select(
        order
    )
    model = fit(given, "label", encoder="scratch")
    np.testing.assert_array_equal(model.transform(given), model.transform(X[order]))
    words = datasets.Dataset.from_dict({"text": texts(12)[0]})
    assert cells(words) == cells(words.to_iterable_dataset())
    assert twoview.read(words["text"]).items.values.to_pylist() == texts(12)[0]
