"""Seeded random inputs for every loss, and the comparison with its float64 formula."""

import formulas
import numpy as np
import torch

from twoview import losses

NAMES = losses.__all__
TEMPERED = {"nt_xent", "debiased", "supcon", "info_nce", "sigmoid"}


def case(name, seed, count=None, temperature=None, with_ids=None):
    rng = np.random.default_rng(seed)
    count, width = count or int(rng.integers(1, 90)), int(rng.integers(2, 20))
    a = torch.tensor(rng.normal(size=(count, width)))
    b = a + torch.tensor(rng.normal(size=(count, width)))
    given = {"a": a.abs(), "b": b.abs()} if name == "direct" else {"a": a, "b": b}
    if name == "byol":
        return {"prediction": a, "target": b}
    if name == "supcon":
        labels = rng.choice(rng.integers(-(2**62), 2**62, size=count // 2 + 1), count)
        given = {"z": a, "labels": torch.tensor(labels)}
    if name in TEMPERED:
        value = temperature or 10 ** rng.uniform(-3, 1)
        given["temperature"] = torch.tensor(value, dtype=torch.float64)
    if name == "sigmoid":
        given["bias"] = torch.tensor(rng.uniform(-10, 2), dtype=torch.float64)
    if seed % 2 if with_ids is None else with_ids:
        given["ids"] = torch.tensor(rng.integers(-3, count, size=count))
    return given


def value_and_gradients(function, given, dtype=torch.float64, device="cpu"):
    given = {key: value.to(device) for key, value in given.items()}
    leaves = {
        key: value.detach().to(dtype).requires_grad_()
        for key, value in given.items()
        if value.is_floating_point()
    }
    value = function(**given | leaves)
    found = torch.autograd.grad(value, list(leaves.values()), materialize_grads=True)
    return [x.detach().double().cpu() for x in (value, *found)]


def assert_matches(name, given, dtype, tolerance, function=None, device="cpu"):
    given = {k: v.to(dtype) if v.is_floating_point() else v for k, v in given.items()}
    ours = value_and_gradients(function or getattr(losses, name), given, dtype, device)
    expected = value_and_gradients(getattr(formulas, name), given)
    for got, wanted in zip(ours, expected, strict=True):
        assert (got - wanted).abs().max() <= tolerance * max(wanted.abs().max(), 1)
