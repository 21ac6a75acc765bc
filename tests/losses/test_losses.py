import doctest
import math
import subprocess
import sys

import formulas
import pytest
import torch
from loss_cases import NAMES, TEMPERED, assert_matches, case

from twoview import losses
from twoview.losses import tiles

E = torch.eye(3)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("tile", [17, 512])
def test_values_and_gradients_equal_the_formula(name, tile, monkeypatch):
    monkeypatch.setattr(tiles, "tile_size", lambda _: tile)
    for seed in range(24):
        assert_matches(name, case(name, seed), torch.float64, 1e-9)


@pytest.mark.parametrize("name", ["nt_xent", "info_nce"])
@pytest.mark.parametrize("each", [False, True])
def test_extra_negatives_equal_the_formula(name, each, monkeypatch):
    monkeypatch.setattr(tiles, "tile_size", lambda _: 17)
    for seed, count in enumerate([1, 3, 16, 17, 40, 200] * 2):
        given, generator = case(name, seed), torch.Generator().manual_seed(seed)
        shape = *given["a"].shape[:each], count, given["a"].shape[1]
        given["negatives"] = torch.randn(shape, generator=generator)
        assert_matches(name, given, torch.float64, 1e-9)
    loss = getattr(losses, name)
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    assert_matches(name, given, torch.float64, 1e-9, compiled)
    assert loss(E, E, negatives=E[:0]) == loss(E, E)


def test_supcon_takes_several_views_of_each_item():
    z, labels = (
        torch.randn(9, 3, 5, generator=torch.Generator().manual_seed(0)),
        torch.arange(9) % 4,
    )
    ids = torch.arange(9) // 2
    wanted = formulas.supcon(z.transpose(0, 1).flatten(0, 1), labels.repeat(3), ids=ids.repeat(3))
    torch.testing.assert_close(losses.supcon(z, labels, ids=ids), wanted)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("temperature", [0.001, 0.025, 1.0])
def test_float32_is_right_across_real_tiles(name, temperature):
    tolerance = 1e-2 if name == "debiased" else 2e-4  # Its formula subtracts near-equal sums
    assert_matches(name, case(name, 1, 1100, temperature), torch.float32, tolerance)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_accumulates_in_float32(name, dtype):
    for temperature in (0.02, 0.5):  # Any lower, and its own gradient overflows float16
        assert_matches(name, case(name, 3, 70, temperature), dtype, 2 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("name", NAMES)
def test_autocast_changes_nothing(name):
    def under_autocast(**given):
        with torch.autocast("cpu", torch.bfloat16):
            return getattr(losses, name)(**given)

    assert_matches(name, case(name, 2, 60, 0.1), torch.float32, 1e-5, under_autocast)


@pytest.mark.parametrize("name", NAMES)
def test_compiles_as_one_graph(name):
    compiled = torch.compile(getattr(losses, name), fullgraph=True, backend="aot_eager")
    assert_matches(name, case(name, 5, 40, 0.1), torch.float32, 1e-5, compiled)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (lambda: losses.nt_xent(E[:2], E[:2], 1.0), 0.551445),
        (lambda: losses.nt_xent(E[:2], E[:2], 0.5), 0.239545),
        (lambda: losses.nt_xent(E[:2], E[:2], 0.01), 0.0),
        (lambda: losses.debiased(E[:2], E[:2], 0.5, 0.0), 0.239545),
        (lambda: losses.debiased(E[:2], E[:2], 0.5, 0.1), 0.075592),
        (lambda: losses.debiased(E[:2], E[:2], 0.5, 0.5), 0.035976),
        (lambda: losses.supcon(E[[0, 1, 1, 2]], torch.tensor([0, 1, 1, 2]), 1.0), 0.551445),
        (lambda: losses.info_nce(E[[0, 0, 1]], E[[0, 0, 1]], 0.01), 0.462098),
        (lambda: losses.info_nce(E[[0, 0, 1]], E[[0, 0, 1]], 0.01, ids=[0, 0, 1]), 0.0),
        (lambda: losses.nt_xent(torch.ones(8, 2), torch.ones(8, 2)), math.log(15)),
    ],
)
def test_exact_values(value, expected):
    assert value().item() == pytest.approx(expected, abs=3e-6)


@pytest.mark.parametrize("labels", [[0, 0, 1], [4, 4, 4], [0, 1, 2]])
def test_supcon_is_finite_for_any_mix_of_classes(labels):
    given = case("supcon", 0, 3, 0.1) | {"labels": torch.tensor(labels)}
    assert_matches("supcon", given, torch.float32, 1e-5)


@pytest.mark.parametrize("name", sorted(TEMPERED - {"supcon"}))
@pytest.mark.parametrize("temperature", [0.001, 0.5])
@pytest.mark.parametrize("ids", [None, [7] * 5])
def test_a_zero_row_or_no_negatives_gives_finite_gradients(name, temperature, ids):
    a = torch.randn(5, 4, generator=torch.Generator().manual_seed(0)).half()
    a[0] = 0
    a.requires_grad_()
    value = getattr(losses, name)(a, a.detach() + 1, temperature, ids=ids)
    value.backward()
    assert value.isfinite() and a.grad.isfinite().all()


@pytest.mark.parametrize("name", ["nt_xent", "logistic"])
def test_second_derivatives_raise(name):
    a = torch.randn(4, 3, requires_grad=True)
    with pytest.raises(RuntimeError, match="second derivatives"):
        torch.autograd.grad(getattr(losses, name)(a, a + 1), a, create_graph=True)


def test_backward_can_run_twice():
    a = torch.randn(6, 3, requires_grad=True)
    value = losses.nt_xent(a, a + 1) + losses.sigmoid(a, a + 1)
    assert torch.equal(*(torch.autograd.grad(value, a, retain_graph=True)[0] for _ in range(2)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: losses.direct(E, E - 0.5), "positive scores"),
        (lambda: losses.nt_xent(E, E[:2]), "one shape"),
        (lambda: losses.info_nce(E, E, negatives=E[None]), "negatives must be"),
        (lambda: losses.nt_xent(E, E, 0.0), "temperature"),
        (lambda: losses.nt_xent(E, E, ids=[1]), "one a row"),
        (lambda: losses.debiased(E, E, class_prior=1.0), "class_prior"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_debiased_is_nearer_to_the_loss_with_only_true_negatives():
    torch.manual_seed(0)
    classes, count, temperature = 10, 600, 0.5
    labels = torch.arange(count) % classes
    centres = torch.randn(classes, 32)[labels]
    a, b = centres + 0.4 * torch.randn(count, 32), centres + 0.4 * torch.randn(count, 32)
    positive, negatives, masked = formulas.two_views(a, b, temperature, labels)
    true_negatives = negatives.exp().sum(1) / (~masked).sum(1) * (2 * count - 2)
    ideal = torch.log1p(true_negatives / positive.exp()).mean()
    corrected = losses.debiased(a, b, temperature, 1 / classes)
    assert abs(corrected - ideal) < abs(losses.nt_xent(a, b, temperature) - ideal) / 5


def test_the_examples_in_the_docstrings_hold():
    result = doctest.testmod(losses)
    assert result.attempted >= len(NAMES) and not result.failed


def test_losses_import_only_torch():
    check = (
        "import sys; from twoview import losses;"
        "sys.exit(bool({'sklearn', 'numba', 'pyarrow', 'torch._dynamo'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("triton", ["0", "1"])
@pytest.mark.parametrize("name", NAMES)
def test_on_a_gpu(name, triton, monkeypatch):
    monkeypatch.setenv("TWOVIEW_TRITON", triton)
    for seed, temperature in enumerate([0.01, 0.5]):
        assert_matches(name, case(name, seed, 4500, temperature), torch.float32, 2e-4, None, "cuda")
