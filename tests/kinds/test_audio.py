"""Sounds in every form, their windows, and bad files."""

import copy
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
import torch
from made_up import fit, sounds

import twoview
from twoview import InputError
from twoview.evaluation.probes import unit
from twoview.kinds.audio import mels

CLIPS, LABELS = sounds(24)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model(tiny_models):
    return fit(sounds()[0], steps=40)


def saved(folder, suffix="wav", rate=8000, channels=1, gain=1.0, **how):
    paths = [Path(folder, f"{at:02}.{suffix}") for at in range(len(CLIPS))]
    for path, (samples, _) in zip(paths, CLIPS, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = gain * soxr.resample(samples, 8000, rate)
        soundfile.write(path, np.tile(samples[:, None], channels), rate, **how)
    return paths


def encoded(clip):
    soundfile.write(file := io.BytesIO(), *clip, format="FLAC")
    return file.getvalue()


def assert_alike(model, given, least):
    wanted, found = model.transform(CLIPS), model.transform(given)
    assert (unit(wanted) * unit(found)).sum(1).min() > least


@pytest.mark.parametrize(
    "how",
    [
        {"suffix": "WAV", "rate": 44_100, "channels": 2, "subtype": "PCM_24"},
        {"suffix": "wav", "gain": 0.01, "subtype": "FLOAT"},
        {"suffix": "flac", "rate": 22_050, "channels": 6},
        {"suffix": "ogg", "rate": 48_000},
        {"suffix": "mp3", "rate": 44_100, "channels": 2},
    ],
)
def test_another_format_rate_or_level_gives_nearly_the_same_vector(model, how):
    saved("clips", **how)
    assert_alike(model, "clips", 0.95)


FORMS = {
    "paths": lambda: saved("a"),
    "texts": lambda: [*map(str, saved("a"))],
    "column": lambda: pd.DataFrame({"file": saved("a"), "age": 3.5, "words": "a b c"}),
    "ids": lambda: pd.DataFrame({"id": [*map(str, saved("a"))]}),
    "bytes": lambda: [*map(encoded, CLIPS)],
    "cells": lambda: pd.DataFrame({"audio": [{"bytes": encoded(c), "path": None} for c in CLIPS]}),
    "decoded": lambda: pd.DataFrame({"a": [{"array": a, "sampling_rate": r} for a, r in CLIPS]}),
    "scipy": lambda: [(r, (30_000 * a).astype(np.int16)) for a, r in CLIPS],
    "stereo": lambda: [(np.stack([a, a]), r) for a, r in CLIPS],
    "inverted": lambda: [(np.stack([a, -a], 1), r) for a, r in CLIPS],
    "tensors": lambda: [(torch.tensor(a)[None], r) for a, r in CLIPS],
    "labelled": lambda: [*zip(CLIPS, LABELS, strict=True)],
    "ragged": lambda: twoview.read([a for a, _ in CLIPS], sample_rate=8000),
    "padded": lambda: twoview.read(
        np.stack([np.pad(a, (0, 4000 - len(a))) for a, _ in CLIPS]), sample_rate=8000
    ),
}


@pytest.mark.filterwarnings("ignore:Read the items from")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_vectors(model, form):
    assert_alike(model, FORMS[form](), 0.99)


def test_a_vector_does_not_depend_on_longer_clips_beside_it(model):
    long = np.tile(CLIPS[1][0], 150), 8000
    shorter = [(samples[200:], rate) for samples, rate in CLIPS]
    together = copy.deepcopy(model).transform([*shorter, long])
    for row, clip in ((0, shorter[0]), (-1, long)):
        np.testing.assert_allclose(model.transform(clip)[0], together[row], atol=1e-3)


def test_arrays_need_a_rate_which_the_run_remembers():
    X = np.stack([samples[:2000] for samples, _ in CLIPS])
    with pytest.raises(InputError, match="sample rate"):
        fit(X, kind="audio")
    with pytest.raises(InputError, match="many clips"):
        fit((X, 8000))
    fit(X, sample_rate=8000).save("run")
    model = twoview.load("run")
    np.testing.assert_allclose(model.transform(X[3]), model.transform((X[3], 8000)))


def test_bad_files_are_all_named_and_silent_ones_noted(monkeypatch):
    paths = [*saved("clips"), *saved("clips", "flac")[:1]]
    soundfile.write(paths[5], np.zeros(900), 8000)
    with pytest.warns(UserWarning, match=r"1 of the sounds are silent: .*05.wav"):
        assert np.isfinite(fit(paths, encoder="scratch").transform(paths[:2])).all()
    paths[0].write_bytes(b"")
    paths[1].write_text("no sound")
    soundfile.write(paths[2], np.zeros(0), 8000)
    soundfile.write(paths[3], np.full(900, np.nan), 8000, "FLOAT")
    soundfile.write(paths[4], np.zeros(601_000), 1000)
    for cut in (paths[6], paths[-1]):
        cut.write_bytes(cut.read_bytes()[:1500])
    causes = "00.flac", "00.wav .the file is empty", "01.wav .damaged", "02.wav .it has no samples"
    causes += "03.wav .it holds NaN", "04.wav .*give window", "06.wav .the file is cut off"
    with pytest.raises(InputError, match=".*".join(causes)):
        fit(paths)


def test_a_long_recording_is_cut_in_seconds_and_its_windows_take_labels(cli, monkeypatch):
    monkeypatch.setattr(mels, "MOST_HELD_BYTES", 20_000)
    clips, y = sounds(41)
    notes = [np.pad(samples, (0, 4000 - len(samples))) for samples, _ in clips]
    soundfile.write("night.flac", np.hstack(notes)[:-100], 8000)
    cli("fit night.flac -o run --window 0.5 --steps 30 --no-report")
    cli("suggest run night.flac -n 8 -o todo.csv")
    todo = pd.read_csv("todo.csv")
    starts = todo.id.str.extract(r":([\d.]+)-")[0].astype(float)
    todo.assign(label=y[(2 * starts).astype(int)]).to_csv("todo.csv", index=False)
    cli("predict run night.flac --labels todo.csv -o out.csv")
    found = pd.read_csv("out.csv")
    assert [*found.id[:2]] == ["night.flac:0-0.5", "night.flac:0.5-1"] and (
        found.label == y[:40]
    ).all()
    soundfile.write("query.wav", *clips[7])
    assert (
        cli("search run night.flac --query query.wav").split("\n")[1].startswith("night.flac:3.5-4")
    )


@pytest.mark.parametrize("suffix", ["mp3", "ogg"])
def test_a_compressed_recording_gives_its_windows_and_is_named_if_cut_off(suffix, capfd):
    path = Path(f"night.{suffix}")
    soundfile.write(path, np.hstack([samples for samples, _ in sounds(60)[0]])[:144_000], 8000)
    soundfile.write("night.wav", *soundfile.read(path))
    model = fit("night.wav", window=1, encoder="scratch")
    np.testing.assert_allclose(model.transform(path), model.transform("night.wav"), atol=0.05)
    assert not capfd.readouterr().err
    path.write_bytes(path.read_bytes()[: 2 * path.stat().st_size // 3])
    with pytest.raises(InputError, match="cut off"):
        fit([path, Path("night.wav")])


def test_a_table_of_sounds_and_captions_is_searched_on_either_side(cli):
    words = [f"a note that goes {['down', 'up'][at % 2]} in take {at}" for at in range(24)]
    pd.DataFrame({"path": saved("clips"), "text": words}).to_csv("pairs.csv", index=False)
    cli("fit pairs.csv -o run --columns path --pair-columns text --steps 40 --no-report")
    assert "goes up" in cli("search run pairs.csv -n 1 --query clips/01.wav --data-view 2")
    assert "clips/" in cli("search run pairs.csv -n 1 --query up")


def test_class_folders_give_labels_and_a_copy_in_another_format_is_found():
    for path, label in zip(saved("all"), LABELS, strict=True):
        (folder := Path("clips", ["down", "up"][label])).mkdir(parents=True, exist_ok=True)
        path.rename(folder / path.name)
    saved("all", "mp3", 44_100)[3].rename("clips/up/copy.mp3")
    model = fit("clips", steps=30)
    found = model.explore("clips")
    assert [*model.classes_] == ["down", "up"] and found["duplicate_of"][-1] == "up/03.wav"


def test_views_may_be_a_function_of_the_samples():
    def louder_start(item, rng):
        return item | {
            "array": item["array"] * np.linspace(1 + rng.random(), 1, len(item["array"]))
        }

    assert np.isfinite(fit(CLIPS, views=louder_start).transform(CLIPS)).all()
