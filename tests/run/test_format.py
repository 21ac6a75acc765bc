"""Saved runs. Those in `runs/` were written by earlier versions and must never be remade."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import KINDS, fit, gaussians

import twoview
from twoview.objectives import OBJECTIVES

RUNS = Path(__file__).parents[1] / "runs"


@pytest.mark.parametrize("run", sorted(RUNS.glob("*/*/")), ids=lambda run: run.name)
def test_a_saved_run_gives_what_it_always_gave_also_when_saved_again(run, tmp_path):
    twoview.load(run).save(tmp_path)
    model, saved = twoview.load(tmp_path), np.load(run / "expected.npz")
    verdict = json.loads((run / "run.json").read_text())["verdict"]
    assert all(getattr(model.verdict_, key) == verdict[key] for key in verdict.keys() - {"$class"})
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
    assert {run.name for run in RUNS.glob("format-1/*/")} >= KINDS.keys() - {"audio"}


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


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    run, X = (
        shutil.copytree(RUNS / "format-1-checkpoint", tmp_path / "run"),
        gaussians(120, 3, 0.9)[0],
    )
    model = fit(X, groups=np.arange(120) // 3, steps=12, run_dir=run, resume=True, embedding="fast")
    np.testing.assert_allclose(model.transform(X[:3]), np.load(run / "expected.npy"), atol=1e-4)


def test_a_run_of_format_1_still_scores_nothing_that_it_trained_on():
    model, X = twoview.load(RUNS / "format-1" / "supcon"), gaussians(120, 3, 0.9)[0]
    assert model.evaluate(X, X[:, 0] > 0)["tested"] == len(model.plan_.held_out)
    with pytest.raises(twoview.InputError, match=r"trained on.*second view"):
        twoview.load(RUNS / "format-1" / "paired").evaluate(*KINDS["table"](30))


def keys_of(value):
    if isinstance(value, dict):
        return {*value}.union(*map(keys_of, value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


@pytest.mark.parametrize(
    "run", [*sorted(RUNS.glob("*/*/")), *KINDS], ids=lambda run: Path(run).name
)
def test_the_manual_states_every_key_that_is_saved(run, tmp_path):
    (fit(*KINDS[run]()) if run in KINDS else twoview.load(run)).save(tmp_path)
    document = json.loads((tmp_path / "run.json").read_text())
    for free in ("options", "digests", "history"):
        document[free] = {}
    for view in document["views"]:
        view |= {key: {} for key in ("config", "left_out", "quantiles", "strengths") if key in view}
    document["verdict"] |= {"scores": {}, "health": {}}
    stated = re.findall(r"`([^`]+)`", (RUNS.parents[1] / "docs" / "runs.md").read_text())
    assert document["format"] == 2 and keys_of(document) - {*stated} == set()


def test_folds_groups_and_labels_are_saved(tmp_path):
    (X, Z), y, groups = gaussians(60, 3, 0.9), np.arange(60) // 2 % 2, np.arange(60) // 2
    model = fit(X, y, Z, groups=groups, steps=None, run_dir=tmp_path)
    assert twoview.load(tmp_path).evaluate(X, y) == model.evaluate(X, y)
    assert json.loads((tmp_path / "run.json").read_text())["labels"][2] == ["2", 1]


def test_an_unregistered_objective_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(OBJECTIVES, "mine", OBJECTIVES["simclr"])
    fit(KINDS["table"]()[0], objective="mine", run_dir=tmp_path)
    monkeypatch.undo()
    with pytest.raises(twoview.InputError, match="objective 'mine', which is not registered"):
        twoview.load(tmp_path)
