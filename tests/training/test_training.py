import numpy as np
import pytest
import torch
from made_up import KINDS, fit, gaussians, pictures

import twoview
from twoview.objectives import OBJECTIVES
from twoview.training.presets import PRESETS

TRAINED = [name for name in OBJECTIVES if name != "cca"]


@pytest.mark.parametrize("kind", KINDS)
def test_labels_never_reach_label_free_training(kind):
    X, y = KINDS[kind]()
    np.testing.assert_array_equal(fit(X, y, dim=8).transform(X), fit(X, dim=8).transform(X))
    assert fit(X, dim=7).transform(X).shape[1] == 7


@pytest.mark.parametrize("objective", TRAINED)
@pytest.mark.parametrize("kind", ["text", "signal", "table"])
def test_every_objective_lowers_its_loss(objective, kind):
    X, y = KINDS[kind]()
    losses = fit(X, y if objective == "supcon" else None, objective=objective, steps=25).history_[
        "loss"
    ]
    assert np.mean(losses[-5:]) < np.mean(losses[:3])


@pytest.mark.parametrize(("count", "batch"), [(10, 4), (9, 4), (50, None), (2, None)])
def test_tiny_data_trains(count, batch, rng):
    model = fit(rng.normal(size=(count, 3)), batch_size=batch, epochs=1)
    assert model.history_["loss"] and "too few items" in str(model.verdict_)


def test_copies_of_an_item_are_not_negatives(rng):
    assert fit(np.tile(pictures(1)[0], (16, 1, 1, 1))).history_["loss"] == [0.0] * 4


def test_same_brings_items_with_one_key_together(rng):
    keys = np.arange(400) // 4
    X = np.hstack([rng.normal(size=(100, 4))[keys], rng.normal(size=(400, 12))])
    model = fit(X, same=keys, steps=150, views="none", embedding="direct")
    vectors = model.transform(X)
    assert (
        (vectors[::4] * vectors[1::4]).sum(1).mean()
        > 0.8
        > (vectors[:-4] * vectors[4:]).sum(1).mean()
    )
    held = set(keys[model.plan_.held_out])
    assert held and not held & set(np.delete(keys, model.plan_.held_out))


def test_a_runaway_rate_keeps_the_last_good_state(rng):
    X, model = (
        rng.normal(size=(60, 4)),
        twoview.Embedder(learning_rate=1e6, steps=50, verbose=False),
    )
    with pytest.raises(twoview.TrainingError, match=r"step \d"):
        model.fit(X)
    assert np.isfinite(model.transform(X)).all()


def test_fit_leaves_the_global_generator_alone(rng):
    before = torch.get_rng_state()
    fit(rng.normal(size=(20, 3)))
    assert torch.equal(before, torch.get_rng_state())


def test_max_time_becomes_steps_and_metrics_reach_listeners(tmp_path, rng):
    heard = []
    model = fit(rng.normal(size=(50, 3)), max_time=0.3, callback=heard.append, tensorboard=tmp_path)
    assert [metrics["step"] for metrics in heard] == list(range(1, model.plan_.steps + 1))
    assert list(tmp_path.glob("events.*"))


@pytest.mark.parametrize("preset", ["simclr-cifar", "byol-imagenet", "supcon-cifar"])
def test_paper_presets_train(preset):
    X, y = pictures(8)
    model = fit(X, y if "supcon" in preset else None, preset=preset, steps=1, image_size=8)
    assert model.plan_.optimiser == PRESETS[preset].plan["optimiser"]
    assert np.isfinite(model.history_["loss"]).all()


def test_the_plan_shows_the_steps_that_ran():
    x, z = gaussians(400, 2, 0.0)
    model = fit(x, pair=z, objective="logistic", steps=2000)
    assert model.plan_.steps == len(model.history_["loss"]) < 2000
    assert fit(x, pair=z, objective="cca", steps=None).plan_.learning_rate == 0
