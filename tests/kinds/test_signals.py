"""Time order, sampling rate and padding."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import fit, signals

from twoview import InputError, read

PACES = np.linspace(0.5, 3, 12)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recording(pace, rate=50):
    seconds = np.arange(2 * rate) / rate
    return pd.DataFrame({"time": seconds, "level": np.sin(6 * pace * seconds + 1)})


def folder(name, change=lambda frame: frame, rate=50):
    Path(name).mkdir()
    for at, pace in enumerate(PACES):
        change(recording(pace, rate)).to_csv(f"{name}/{at:02}.csv", index=False)
    return name


def dated(frame, spelling="%Y-%m-%d %H:%M:%S.%f"):
    moments = pd.Timestamp("2024-01-01 23:59:59") + pd.to_timedelta(frame.time, "s")
    return frame.assign(time=moments.dt.strftime(spelling))


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame[::-1],
        lambda frame: dated(frame).sample(frac=1, random_state=0),
        lambda frame: dated(frame, "%H:%M:%S.%f"),
    ],
)
@pytest.mark.parametrize("window", [None, 40])
def test_rows_are_put_in_the_order_of_their_clock(change, window):
    model = fit(folder("a"), window=window)
    np.testing.assert_allclose(
        model.transform(folder("b", change)), model.transform("a"), atol=1e-5
    )


@pytest.mark.parametrize("window", [None, 50])
def test_another_rate_gives_the_same_vectors_and_another_unit_is_refused(window):
    model = fit(folder("a"), window=window)
    np.testing.assert_allclose(
        model.transform(folder("b", rate=200)), model.transform("a"), atol=1e-3
    )
    with pytest.raises(InputError, match="sampling rate"):
        model.transform(folder("c", lambda frame: frame.assign(time=1000 * frame.time)))


def test_frames_are_recordings_and_their_index_may_be_the_clock():
    model, frames = fit(folder("a")), [recording(pace, 100) for pace in PACES]
    indexed = [f.set_index(pd.to_timedelta(f.pop("time"), "s")).sample(frac=1) for f in frames]
    np.testing.assert_allclose(model.transform(indexed), model.transform("a"), atol=1e-3)
    windowed = fit(indexed[0].sort_index(), window=50)
    np.testing.assert_array_equal(*map(windowed.transform, (indexed[0], indexed[0].sort_index())))


def test_missing_rows_are_a_gap():
    model = fit(folder("a"))
    blank = folder("b", lambda frame: frame.assign(level=frame.level.mask(frame.index // 9 == 3)))
    gone = folder("c", lambda frame: frame[frame.index // 9 != 3])
    np.testing.assert_allclose(model.transform(gone), model.transform(blank), atol=1e-5)


def test_one_table_is_sorted_within_its_groups_with_its_labels():
    frame = pd.concat(recording(pace).assign(walk=at, y=at % 2) for at, pace in enumerate(PACES))
    model = fit(frame, "y", groups="walk", window=50)
    mixed = frame.sample(frac=1, random_state=0).sort_values("walk")
    np.testing.assert_array_equal(model.transform(mixed), model.transform(frame))
    with pytest.raises(InputError, match="--groups"):
        fit(frame[["time", "level"]], window=50)


@pytest.mark.parametrize("value", [0, np.nan])
def test_padding_changes_no_vector(value):
    X = [signal[:, : 40 + at] for at, signal in enumerate(signals(20)[0])]
    model = fit(X)
    for ends in ((0, 1), (1, 0)):
        padded = [
            np.pad(s, ((0, 0), np.multiply(ends, 64 - s.shape[1])), constant_values=value)
            for s in X
        ]
        np.testing.assert_array_equal(fit(np.array(padded)).transform(padded), model.transform(X))


def test_zeros_are_kept_where_they_are_data(rng):
    assert fit(rng.poisson(0.3, (20, 1, 64)))._run.kinds[0].length == 64


def test_a_table_may_hold_a_series_in_each_row():
    X, y = signals(20)
    frame = pd.DataFrame(X[:, 0]).add_prefix("step").assign(y=y)
    model = fit(frame, "y", kind="signal")
    wanted = fit(X[:, :1]).transform(X[:, :1])
    np.testing.assert_array_equal(model.transform(frame.iloc[:, ::-1]), wanted)
    with pytest.raises(InputError, match="give window"):
        fit(recording(1), kind="signal")


def test_one_signal_is_one_item_and_swapped_axes_are_refused():
    X = signals(20)[0]
    model = fit(X)
    np.testing.assert_array_equal(model.transform(X[3]), model.transform(X[3:4]))
    uneven = np.empty(2, object)
    uneven[:] = X[0], X[1, :, :50]
    assert len(model.transform(uneven)) == 2
    with pytest.raises(InputError, match="transpose"):
        fit(X.transpose(0, 2, 1), kind="signal")
    with pytest.raises(InputError, match="one recording"):
        fit(X[0].T, window=16)


@pytest.mark.parametrize("clock", [False, True])
def test_a_chosen_channel_is_no_clock_whatever_its_name(clock, rng):
    frame = pd.DataFrame({"T": rng.normal(size=200), "wind": rng.normal(size=200)})
    named = frame.assign(step=range(200)) if clock else frame
    vectors = [
        fit(read(data, columns=columns), window=20).transform(read(data, columns=columns))
        for data, columns in ((named, "T,wind"), (frame.rename(columns={"T": "heat"}), "heat,wind"))
    ]
    np.testing.assert_array_equal(*vectors)
