import doctest
import inspect
import pickle
import pydoc
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
import torch
from made_up import KINDS, fit, gaussians, pictures, texts
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import twoview
from twoview import InputError
from twoview.options import Options, Reading


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_or_pickled_model_gives_the_same_vectors_alone_and_in_a_batch(kind, tmp_path):
    X, y = KINDS[kind]()
    model = fit(X, y)
    vectors = model.transform(X)
    assert vectors.dtype == np.float32 and vectors.shape == (
        len(y),
        len(model.get_feature_names_out()),
    )
    model.save(tmp_path / "run")
    for copy in (twoview.load(tmp_path / "run"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.transform(X), vectors)
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        assert str(copy.verdict_) == str(model.verdict_)
    np.testing.assert_allclose(model.transform(X[3:4])[0], vectors[3], atol=1e-4)


def test_unequal_views_are_named():
    with pytest.raises(InputError, match=r"60 items.*50"):
        fit(texts(60)[0], pair=texts(50)[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"steps": 0}, "zero steps"),
        ({"steps": 3, "max_time": 1}, "only one"),
        ({"objective": "moco"}, "Unknown objective"),
        ({"objective": "supcon"}, "labels"),
        ({"objective": "supcon", "y": list("abcdefghijkl")}, "no positive"),
        ({"same": range(12)}, "no positive"),
        ({"kind": "image"}, "cannot be read as kind"),
        ({"temperature": -1}, "temperature"),
    ],
)
def test_bad_options_are_named(options, cause, rng):
    with pytest.raises(InputError, match=cause):
        fit(rng.normal(size=(12, 3)), **options)


def test_a_users_module_and_views_are_used_but_not_changed(tmp_path):
    X, module, seen = (
        pictures()[0],
        torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(768, 5)),
        [],
    )
    before = module[1].weight.clone()

    def views(item, rng):
        seen.append(item.shape)
        return item + rng.normal(size=item.shape)

    model = fit(X, encoder=module, views=views)
    assert set(seen) == {(16, 16, 3)}
    assert torch.equal(module[1].weight, before) and not torch.equal(
        model.encoder_[1].weight, before
    )
    model.save(tmp_path / "run")
    np.testing.assert_array_equal(
        twoview.load(tmp_path / "run", encoder=module).transform(X), model.transform(X)
    )
    with pytest.raises(InputError, match="encoder=module"):
        twoview.load(tmp_path / "run")


def test_works_in_a_pipeline_and_a_grid_search():
    X, y = gaussians(60, 3, 0.9)[0], np.arange(60) % 2
    X[:, 0] += 6 * y
    embedder = twoview.Embedder(steps=2, verbose=False, report=False).set_output(transform="pandas")
    search = GridSearchCV(
        make_pipeline(embedder, LogisticRegression()), {"embedder__dim": [2, 4]}, cv=2
    )
    assert search.fit(X, y).best_score_ > 0.8
    assert isinstance(embedder.fit_transform(X), pd.DataFrame)


def test_scikit_learns_checks():
    cannot_apply = {
        "check_dtype_object": "A cell of any type is a category, not an error.",
    }
    embedder = twoview.Embedder(kind="table", steps=1, verbose=False, report=False)
    results = check_estimator(
        embedder, expected_failed_checks=cannot_apply, on_fail=None, on_skip=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_help_describes_every_option():
    for shown, options in ((twoview.Embedder, Options), (twoview.read, Reading)):
        assert all(f"{f.name} : default" in pydoc.render_doc(shown) for f in fields(options))
    assert "Lower keeps fine distinctions" in twoview.Embedder.__doc__


PUBLIC = [
    twoview.load,
    twoview.compare,
    twoview.read,
    twoview.redundancy,
    twoview.Embedder,
    twoview.CCA,
]
PUBLIC += [
    inspect.unwrap(member)
    for estimator in PUBLIC[-2:]
    for name, member in vars(estimator).items()
    if inspect.isfunction(member) and not name.startswith("_")
]
PUBLIC += [twoview.InputError, twoview.TrainingError]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__qualname__)
def test_a_public_name_has_an_example_that_holds(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = np.arange(60) % 2
    X, Z = np.random.default_rng(0).normal(size=(2, 60, 4)) + 9 * y[:, None]
    names = vars(inspect.getmodule(public)) | {"X": X, "Z": Z, "y": y, "model": fit(X, dim=8)}
    names |= {
        "cca": twoview.CCA(2).fit(X, pair=Z),
        "paired": "paired." in public.__doc__ and fit(X, pair=Z, steps=None),
    }
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, public.__name__, None, 0)
    assert (
        example.examples
        and not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed
    )
