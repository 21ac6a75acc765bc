"""Saved runs. Those in `runs/` were written by earlier versions and must never be remade."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import KINDS

import twoview

RUNS = Path(__file__).parent / "runs"


@pytest.mark.parametrize("run", sorted(RUNS.glob("*/*/")), ids=lambda run: run.name)
def test_a_saved_run_gives_the_vectors_it_always_gave(run):
    model, saved = twoview.load(run), np.load(run / "expected.npz")
    inputs = run / "inputs.csv" if (run / "inputs.csv").exists() else saved["inputs"]
    np.testing.assert_allclose(model.transform(inputs), saved["vectors"], atol=2e-4)
    np.testing.assert_array_equal(model.predict(inputs), saved["labels"])
    np.testing.assert_allclose(
        model.set_params(embedding="landmark").transform(inputs),
        saved["landmarks"],
        rtol=1e-2,
        atol=1e-4,
    )


def test_there_is_a_saved_run_of_every_kind():
    assert {run.name for run in RUNS.glob("format-1/*/")} >= KINDS.keys()


def edit(run, change):
    document = json.loads((run / "run.json").read_text())
    change(document)
    (run / "run.json").write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda run: (run / "run.json").write_text("{"), "damaged"),
        (lambda run: (run / "run.json").unlink(), "not a run"),
        (lambda run: next(run.glob("*.safetensors")).write_bytes(b"x"), "has changed"),
        (lambda run: edit(run, lambda d: d.update(format=99)), "newer twoview"),
        (lambda run: edit(run, lambda d: d.update(tensors="../x")), "outside the folder"),
        (lambda run: edit(run, lambda d: d.pop("plan")), "damaged"),
        (lambda run: edit(run, lambda d: d["kinds"][0].update(width=10**6)), "larger network"),
    ],
)
def test_a_damaged_run_is_refused(harm, cause, tmp_path):
    run = shutil.copytree(RUNS / "format-1" / "table", tmp_path / "run")
    harm(run)
    with pytest.raises(twoview.InputError, match=cause):
        twoview.load(run)
