"""A researcher's own transform, loss or objective."""

import numpy as np
import pytest
import torch
from made_up import fit, pictures, signals, table
from torch import nn
from torchvision import transforms
from torchvision.transforms import v2

import twoview
from twoview import InputError, losses
from twoview.hardware import pick_device

X, Y = pictures(24)
ROWS, CLASSES = table()


def vectors(given=X, y=None, **options):
    return fit(given, y, **options).transform(given)


@pytest.mark.parametrize(
    "flip",
    [
        transforms.Compose([transforms.RandomHorizontalFlip(1), transforms.ToTensor()]),
        transforms.Compose([transforms.ToPILImage(), transforms.RandomHorizontalFlip(1)]),
        v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(1), v2.Normalize([9] * 3, [2] * 3)]),
        lambda picture: picture.flip(-1),
    ],
)
def test_a_transform_gives_the_views_that_it_describes(flip):
    np.testing.assert_array_equal(vectors(views=flip), vectors(views=lambda x, _: x[:, ::-1]))


def test_a_transform_draws_from_the_runs_seed_alone():
    crop, before = v2.RandomResizedCrop(20), torch.get_rng_state()
    first = vectors(views=crop)
    assert torch.equal(before, torch.get_rng_state())
    torch.manual_seed(5)
    np.testing.assert_array_equal(vectors(views=crop), first)
    assert np.isfinite(vectors(signals()[0], views=lambda x: x + torch.randn_like(x))).all()
    with pytest.raises(InputError, match="do not normalise"):
        vectors(views=lambda x: (x - 0.5) / 0.1)


def test_a_loss_function_trains_as_the_objective_that_it_equals(tmp_path):
    model = fit(ROWS, objective=losses.nt_xent, run_dir=tmp_path, report=True)
    wanted = vectors(ROWS, objective="simclr", temperature=0.1)
    np.testing.assert_array_equal(model.transform(ROWS), wanted)
    np.testing.assert_array_equal(twoview.load(tmp_path).transform(ROWS), wanted)
    labelled = (
        vectors(ROWS, CLASSES, objective=one, temperature=0.3) for one in (losses.supcon, "supcon")
    )
    np.testing.assert_array_equal(*labelled)


class Learned(nn.Module):
    def __init__(self):
        super().__init__()
        self.heat = nn.Parameter(torch.tensor(0.5))

    def forward(self, a, b):
        return losses.info_nce(a, b, self.heat)


def test_a_loss_module_is_trained_as_a_copy_and_is_not_needed_later(tmp_path):
    model = fit(ROWS, objective=(loss := Learned()), run_dir=tmp_path)
    assert loss.heat == 0.5 != model._run.model.network.objective.function.heat
    np.testing.assert_array_equal(twoview.load(tmp_path).transform(ROWS), model.transform(ROWS))


class Pull(twoview.Objective):
    def part_loss(self, a, b, temperature, known):
        return {"loss": losses.info_nce(a, b, temperature), "gap": (a - b).norm()}


def test_a_subclass_needs_no_registering(tmp_path):
    model = fit(ROWS, objective=Pull, run_dir=tmp_path)
    assert len(model.history_["gap"]) == 4
    found = twoview.load(tmp_path, objective=Pull).transform(ROWS)
    np.testing.assert_array_equal(found, model.transform(ROWS))
    with pytest.raises(InputError, match="needs the objective 'Pull'"):
        twoview.load(tmp_path)
    rows = twoview.compare(ROWS, objectives=[Pull, losses.nt_xent], steps=1, verbose=False)
    assert [row["objective"] for row in rows] == ["Pull", "nt_xent"]


@pytest.mark.parametrize(
    ("objective", "cause"),
    [(lambda a, b: a - b, "one number"), (lambda a: a, r"loss\(a, b\)"), (Learned, "subclass")],
)
def test_a_loss_of_another_shape_is_named(objective, cause):
    with pytest.raises(InputError, match=cause):
        fit(ROWS, objective=objective)


def test_apples_gpu_is_used_where_it_is_found(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert pick_device("auto").type == "mps"
