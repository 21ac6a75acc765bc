import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from made_up import gaussians, picture_folder, table, texts

import twoview


def test_help_does_not_import_torch():
    check = (
        "import sys; from twoview.cli import main; main(['--help']); main(['fit', '--help']);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check], capture_output=True).returncode == 0


def test_from_unlabelled_texts_to_predictions(cli, tmp_path):
    X, y = texts(600)
    ids = [f"=A{at}" for at in range(600)]
    pd.DataFrame({"key": ids, "text": X}).to_csv("data.csv", index=False)
    assert "Verdict: unchecked" in cli("fit data.csv -o run --id key --steps 40 --no-report")
    cli("suggest run data.csv -n 9 -o todo.csv")
    todo = pd.read_csv("todo.csv")
    assert (
        list(todo) == ["id", "label", "text", "cluster_size", "words"]
        and todo.cluster_size.sum() == 600
    )
    assert todo.id.str.startswith("'=A").all()
    todo.assign(label=[f"topic {y[int(name[3:])]}" for name in todo.id]).to_csv(
        "todo.csv", index=False
    )
    with pytest.raises(SystemExit, match="may hold your labels"):
        cli("suggest run data.csv -o todo.csv")
    assert "9 labels" in cli("predict run data.csv --labels todo.csv --save -o first.csv")
    cli("predict run data.csv -o second.csv")
    found = pd.read_csv("second.csv")
    assert (
        found.equals(pd.read_csv("first.csv"))
        and (found.label.str[-1].astype(int) == y).mean() > 0.9
    )
    assert "=A5 " in cli("search run data.csv -n 1 --query", X[5])
    assert "=A5 " not in cli("search run data.csv --query =A5")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
def test_embed_writes_what_transform_gives(cli, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("twoview.data.sources.PART_ITEMS", 10)
    picture_folder(tmp_path / "data")
    cli("fit data -o run --steps 2 --dim 4 --no-report")
    cli(f"embed run data -o out.{suffix}")
    if suffix == "npz":
        ids, vectors = np.load("out.npz").values()
    else:
        found = getattr(pd, f"read_{suffix}")(f"out.{suffix}")
        ids, vectors = found.pop("id"), found.to_numpy()
    assert list(ids) == twoview.read("data").ids
    np.testing.assert_allclose(vectors, twoview.load("run").transform("data"), atol=1e-4)
    assert cli("search run data -n 1 --query data/a/04.png").splitlines()[1].startswith("a/04.png")
    with pytest.raises(SystemExit, match="already holds a run"):
        cli("fit data -o run")


def test_a_table_of_paths_and_captions_is_paired(cli, tmp_path):
    paths = twoview.read(picture_folder(tmp_path / "data")).ids
    pd.DataFrame({"image": paths, "caption": texts(24)[0]}).to_csv("data/captions.csv", index=False)
    assert "Paired with text" in cli("fit data/captions.csv -o run --steps 3 --no-report")
    assert len(cli("search run data -n 3 --query", texts(1)[0][0], notes=False).splitlines()) == 4
    cli("pmi run data/captions.csv -o pmi.csv")
    assert len(pd.read_csv("pmi.csv")) == 24


def test_paired_files_from_the_command_line(cli):
    for name, seed in (("train", 0), ("test", 1)):
        x, z = gaussians(300, 2, 0.99, seed)
        frame = pd.DataFrame(np.hstack([x, z]), columns=list("abcd"))
        frame.assign(y=np.where(x[:, 0] > 0, "up", "down")).to_csv(f"{name}.csv", index=False)
    cli("fit train.csv -o run --pair-columns c,d --label y --objective cca --no-report")
    assert "Redundancy" in str(twoview.load("run").verdict_)
    found = json.loads(cli("evaluate run train.csv --test test.csv --label y --json", notes=False))
    assert (
        found["linear"]["embedding"]["value"] > 0.9
        and found["retrieval"]["first_to_second"]["recall_at_10"] > 0.4
    )
    assert "kNN" in cli("evaluate run test.csv --label y")
    cli("predict run test.csv --transfer-from train.csv --label y -o out.csv")
    with open("out.csv") as file:  # noqa: PTH123
        assert (
            np.mean([row["label"] for row in csv.DictReader(file)] == pd.read_csv("test.csv").y)
            > 0.9
        )


def test_compare_gives_a_row_for_each(cli):
    table()[0].assign(y=table()[1]).to_csv("data.csv", index=False)
    rows = json.loads(
        cli("compare data.csv --label y --objectives simclr,byol --steps 3 --json", notes=False)
    )
    assert {row["objective"] for row in rows} == {"simclr", "byol"} and rows[0]["score"] >= rows[1][
        "score"
    ]
