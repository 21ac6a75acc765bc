import numpy as np
import pytest
from made_up import fit, gaussians, texts

import twoview
from twoview.evaluation.health import effective_rank

RHO = 0.7


@pytest.fixture(scope="module")
def model():
    x, z = gaussians(6000, 1, RHO)
    return fit(x, pair=z, objective="logistic", steps=300)


def test_pmi_is_the_gaussian_one(model):
    u, v = gaussians(2000, 1, RHO, seed=1)
    true = -np.log(1 - RHO**2) / 2 + (2 * RHO * u * v - RHO**2 * (u**2 + v**2)) / (2 * (1 - RHO**2))
    assert np.sqrt(np.mean((model.pmi(u, v) - true[:, 0]) ** 2)) < 0.15
    _, low, high = model.mutual_information_
    assert low < -np.log(1 - RHO**2) / 2 < high


def test_eigenfunctions_are_hermite_polynomials(model):
    u = gaussians(2000, 1, RHO, seed=1)[0]
    np.testing.assert_allclose(model.spectrum_[:2], [RHO, RHO**2], atol=0.07)
    for found in (model.set_params(embedding="eigen").transform(u), model.transform_pair(u)):
        assert abs(np.corrcoef(found[:, 0], u[:, 0])[0, 1]) > 0.97
        assert abs(np.corrcoef(found[:, 1], u[:, 0] ** 2)[0, 1]) > 0.9


def test_landmark_features_are_ratios_and_never_overflow(model):
    found = model.set_params(embedding="landmark").transform(np.array([[0.0], [1.0], [1e30]]))
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found[:2].mean(1), 1, atol=0.2)


def test_transfer_predicts_from_labels_on_the_other_view(model):
    u, v = gaussians(3000, 1, RHO, seed=2)
    assert np.sqrt(np.mean((model.transfer(u, v, v[:, 0]) - RHO * u[:, 0]) ** 2)) < 0.1
    assert list(model.transfer([[-2.0], [2.0]], v, np.where(v[:, 0] > 0, "up", "down"))) == [
        "down",
        "up",
    ]


@pytest.mark.parametrize("objective", ["logistic", "clip"])
def test_low_pmi_finds_mismatches_among_the_training_pairs(objective):
    first = texts(900)[0]
    second = [text[::-1] for text in first]
    second[:40] = second[1:40] + second[:1]
    scores = fit(first, pair=second, objective=objective, steps=40, dim=64).pmi(first, second)
    assert (scores[:40, None] < scores[40:]).mean() > 0.95


def test_byol_refuses_pmi():
    x, z = gaussians(50, 2, RHO)
    with pytest.raises(twoview.InputError, match="no density ratio"):
        fit(x, pair=z, objective="byol").pmi(x, z)


def test_redundancy_of_the_hidden_variable_model(rng):
    hidden, first, second = rng.normal(size=(3, 5000, 1))
    found = twoview.redundancy(hidden + first, hidden + second, hidden[:, 0])
    assert (found.eps_x, found.eps_z) == pytest.approx((1 / 6, 1 / 6), rel=0.15)
    assert "poor partner" in twoview.redundancy(hidden + first / 9, second, hidden[:, 0]).advice


def test_cca_finds_known_correlations_and_their_columns():
    x, z = gaussians(4000, 3, np.array([0.3, 0.9, 0.6]))
    found = twoview.CCA(regularisation=0, weighted=False).fit(x, pair=z)
    np.testing.assert_allclose(found.correlations_, [0.9, 0.6, 0.3], atol=0.04)
    np.testing.assert_allclose(np.cov(found.transform(x).T), np.eye(3), atol=1e-3)
    assert [next(iter(side)) for side in found.drivers(0)] == ["x1", "x1"]
    assert found.p_value(x[:200], z[:200]) < 0.01
    assert twoview.CCA(min_correlation=0.5).fit(x, pair=z).transform_pair(z).shape == (4000, 2)
    assert np.polyfit(x[:, 2], found.regress(x, x, x[:, 2]), 1)[0] == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize("shape", [(400, 5), (80, 200)])
@pytest.mark.parametrize("regularisation", [None, 0])
def test_cca_on_noise_finds_nothing(shape, regularisation):
    x, z = gaussians(*shape, 0.0)
    x[:, 0], x[:, 1] = 3, x[:, 2]
    found = twoview.CCA(3, regularisation=regularisation).fit(x, pair=z)
    assert np.abs(found.correlations_).max() < 0.35 and found.p_value(x, z) > 0.02


def test_auto_picks_cca_for_small_paired_tables():
    x, z = gaussians(40, 4, 0.95)
    model = fit(x, pair=z, steps=None)
    assert model.plan_.objective == "cca" and "p-value 0.005" in str(model.verdict_)
    assert np.corrcoef(model.transform(x)[:, 0], model.transform_pair(z)[:, 0])[0, 1] > 0.9


def test_effective_rank():
    assert effective_rank(np.array([3.0, 1.0])) == pytest.approx(1.754765)
