import re

import numpy as np
import pytest
import torch
from made_up import fit, gaussians, table

import twoview
from twoview import InputError
from twoview.multiview.statistics import Estimate, Mean
from twoview.objectives.byol import BYOL


def test_evaluate_refuses_what_the_model_saw():
    frame, y = table()
    with pytest.raises(twoview.InputError, match="'town'"):
        fit(frame).evaluate(frame, "town")
    model = fit(frame, y, objective="supcon")
    assert model.evaluate(frame, y)["tested"] == len(model.plan_.held_out)


def test_groups_do_not_straddle_a_split_and_numbers_are_regressed(rng):
    groups = np.arange(200) // 10
    X, y = (
        rng.normal(size=(20, 30))[groups] + rng.normal(size=(200, 30)) / 9,
        rng.normal(size=20)[groups],
    )
    model = fit(X)
    assert model.evaluate(X, y)["linear"]["raw"]["value"] > 0.9
    assert model.evaluate(X, y, groups=groups)["linear"]["raw"]["value"] < 0.3


def test_the_verdict_says_helped_only_beyond_noise(rng):
    from sklearn.datasets import load_digits

    digits = load_digits()
    verdict = fit(digits.images, digits.target, steps=150, encoder="scratch").verdict_
    assert verdict.status == "helped" and "no pretrained encoder was compared" in str(verdict)
    assert (
        fit(rng.normal(size=(300, 8)), rng.integers(2, size=300), steps=20).verdict_.status
        == "no_gain"
    )


def test_the_audit_names_a_transform_that_destroys_the_label(rng):
    y = np.arange(200) % 2
    X = (rng.uniform(0, 60, (200, 16, 16, 3)) + np.linspace(0, 190, 16)[:, None]).astype(np.uint8)
    X[y == 1] = X[y == 1, :, ::-1]
    audit = " ".join(fit(X, y).verdict_.audit)
    assert "may destroy the label: flipping" in audit and "class_prior 0.5" in audit


class Constant(torch.nn.Module):
    def forward(self, batch):
        return torch.ones(len(batch), 4)


def test_collapse_is_reported(rng, monkeypatch):
    X = rng.normal(size=(300, 8))
    assert fit(X, encoder=Constant()).verdict_.status == "collapsed"
    assert fit(X, objective="byol", steps=100).verdict_.status == "unchecked"
    monkeypatch.setattr(BYOL, "predictor", lambda self: torch.nn.Identity())
    assert fit(X, objective="byol", steps=100).verdict_.status == "collapsed"


def test_collapse_is_seen_on_little_data_and_behind_a_reduction(rng):
    module = torch.nn.Linear(3, 6)
    torch.nn.init.constant_(module.bias, 300)
    assert fit(rng.normal(size=(20, 3)), encoder=module, dim=2).verdict_.status == "collapsed"


def test_intervals_hold_their_value_have_width_and_stay_in_bounds(rng):
    for _ in range(300):
        count = int(rng.integers(2, 9000 if rng.random() < 0.1 else 30))
        right = (rng.random(count) < rng.choice([0, 0.1, 0.9, 1])).astype(float)
        mean = Mean.of(right, np.arange(count) // rng.integers(1, 3))
        for found in (mean.proportion(), mean.interval(1).within(0, 1)):
            assert 0 <= found.low <= found.value <= found.high <= 1 and found.low < found.high
    assert f"{Estimate(1, 0.9999, 1):.1%}" == "100.0% (99.9% to 100.0%)"


def test_a_share_of_independent_items_gets_wilsons_interval():
    from scipy.stats import binomtest

    wanted = binomtest(1940, 2000).proportion_ci(method="wilson")
    found = Mean.of(np.arange(2000.0) < 1940, np.arange(2000)).proportion()
    assert found[1:] == pytest.approx(tuple(wanted), abs=2e-5)


def test_one_class_is_no_classifier(rng):
    X, y = rng.normal(size=(40, 3)), ["low"] * 9 + [None] * 31
    model = fit(X, y)
    assert model.verdict_.status == "unchecked" and "second class" in model.verdict_.headline
    for work in (model.predict, model.evaluate, lambda X, y: model.transfer(X, X, y)):
        with pytest.raises(InputError, match="one class, 'low'"):
            work(X, y)
    with pytest.raises(InputError, match="Only one class"):
        model.predict(X)


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_advice_and_figures_fit_cca(correlation):
    x, z = gaussians(150, 6, correlation)
    model = fit(x, x[:, 0] > 0, z, steps=None)
    assert not re.search("longer|untrained|class_prior|learning_rate", str(model.verdict_))
    assert 0 <= model.mutual_information_.low < model.mutual_information_.high
