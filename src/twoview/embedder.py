"""The scikit-learn front of a `Run`."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from twoview.aliases import Array, Floats, Json, Strings
from twoview.data.items import Dataset
from twoview.data.outputs import destination
from twoview.data.reading import Given
from twoview.errors import InputError
from twoview.kinds.abilities import HasColumns
from twoview.labelling.accuracy import Accuracy
from twoview.labelling.classifier import Classifier, Predictions, named, sorting
from twoview.messages import VERBOSE
from twoview.multiview.critic import EIGENFUNCTIONS
from twoview.multiview.statistics import Estimate
from twoview.objectives.base import Objective
from twoview.options import Options, checked, with_parameters
from twoview.representations.export import export, export_inputs
from twoview.run import compare as comparing
from twoview.run import saving, schema
from twoview.run.browsing import Columns
from twoview.run.exploring import Exploration
from twoview.run.fit import fit, read_for_fit
from twoview.run.labelling import Labelling
from twoview.run.run import Run
from twoview.training.network import user_modules

# A path, an array, a data frame, a list of texts, pictures or arrays, or what `read` gives.
Data = object
# One value an item, or the name of a column. For labels, also the path of a file of them.
Values = object


class Embedder(TransformerMixin, BaseEstimator, Options):  # type: ignore[misc]
    """Learns vectors on which a linear model does well with few labels.

    Data is a path, an array, a tensor, a data frame, a list of texts, pictures or arrays, a
    dataset of torch or Hugging Face, or what `twoview.read` gives. After `fit`, `verdict_` says
    whether the vectors beat the simple alternatives, `plan_` has the settings that ran,
    `history_` each step's metrics, and `encoder_` the trained module.

    >>> y = np.arange(60) % 2
    >>> X = np.random.default_rng(0).normal(size=(60, 4)) + 9 * y[:, None]
    >>> model = Embedder(steps=5, dim=8, verbose=False).fit(X)
    >>> model.transform(X).shape
    (60, 8)

    Parameters
    ----------
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        tags.classifier_tags = ClassifierTags()  # Expected of whatever has predict_proba
        return tags

    def fit(
        self,
        X: Data,
        y: Values = None,
        *,
        pair: Data = None,
        same: Values = None,
        groups: Values = None,
    ) -> Self:
        """Learn the embedding.

        >>> model.fit(X, y).verdict_.scores["embedding"][0]
        1.0

        Parameters
        ----------
        X
            The items.
        y
            Labels, a column's name, or a file of labels. None, NaN and a blank mean unlabelled,
            as do -1 and NA where they are plainly no class.
            They serve the verdict and `predict`; only `objective="supcon"` trains on them.
        pair
            The second view of each item.
        same
            A key for each item, or a column's name. Items that share one count as similar.
        groups
            Likewise. Items of a group, such as one patient's, stay on one side of every split.
        """
        given = Given.of(X, y, pair, same, groups)
        run = fit(read_for_fit(given, self), self, given.labelled)
        self._adopt(run)
        if run.stopped:
            raise run.stopped
        return self

    def _adopt(self, run: Run) -> None:
        self._fitted, encoder = run, run.model.network.tower(0)
        self.verdict_, self.plan_, self.history_ = run.verdict, run.plan, run.history
        self.encoder_ = getattr(encoder, "module", encoder)
        self.__dict__.pop("n_features_in_", None)
        if isinstance(kind := run.kinds[0], HasColumns):
            self.n_features_in_ = kind.column_count

    @property
    def _run(self) -> Run:
        """With the options that may change after `fit`."""
        check_is_fitted(self)
        options, run = checked(self), self._fitted
        VERBOSE.set(self.verbose)
        run.embedding, run.dim, run.target = options.embedding, options.dim, options.target
        return run

    def _read(
        self, X: Data, y: Values = None, pair: Data = None, groups: Values = None, side: int = 0
    ) -> Dataset:
        return self._run.read(Given.of(X, y, pair, groups=groups), side)

    def transform(self, X: Data) -> Floats:
        """Float32 vectors for the items of `X`, one row each, in input order.

        >>> model.transform(X[:3]).shape
        (3, 8)
        """
        return self._run.transform(Given(X))

    def transform_pair(self, Z: Data) -> Floats:
        """Vectors for items `Z` of the second view, in the space of the first.

        >>> (paired.transform(X) @ paired.transform_pair(Z).T).shape
        (60, 60)
        """
        return self._run.transform(Given(Z), 1)

    def get_feature_names_out(self, input_features: object = None) -> Strings:
        """A name for each dimension. `input_features` is ignored.

        >>> model.get_feature_names_out()[0]
        'embedder0'
        """
        return np.array([f"embedder{at}" for at in range(self._run.representation().width)], object)

    def predict(
        self, X: Data, y: Values = None, *, groups: Values = None, keep: bool = False
    ) -> Array:
        """A label for each item.

        >>> model.predict(X, [0, 1, 0, 1] + [None] * 56)[-4:]
        array([0, 1, 0, 1])

        Parameters
        ----------
        X
            The items.
        y
            A few labels to learn from, as for `fit`. Without any, the kept predictor is used.
        groups
            As for `fit`. The choice between the embedding and its baselines respects them.
        keep
            Make the new predictor the model's own, and bring the verdict and the report up to date.
        """
        classifier, data = self._predictor(X, y, groups, keep)
        return named(classifier.values(data.items), classifier.classes)

    def _predictor(
        self, X: Data, y: Values, groups: Values, keep: bool
    ) -> tuple[Classifier, Dataset]:
        data = self._read(X, y, groups=groups)
        labelled = y is not None or (isinstance(X, Dataset) and data.labels is not None)
        classifier = self._run.predictor(data, labelled, keep)
        self.verdict_ = self._run.verdict
        return classifier, data

    def predict_with_confidence(
        self, X: Data, y: Values = None, *, groups: Values = None, keep: bool = False
    ) -> Predictions:
        """As `predict`, with the same arguments. Gives `labels`, `confidence`, `unsure` and more.

        `unsure` marks the items that a person should look at; the option `review` sets their share.
        Numbers have an interval, from `low` to `high`.

        >>> bool(model.predict_with_confidence(X, y).confidence.min() > 0.5)
        True
        """
        classifier, data = self._predictor(X, y, groups, keep)
        return classifier.predict(data.items, self.review)

    def predict_proba(self, X: Data) -> Floats:
        """For each item of `X`, the kept predictor's calibrated probability of each of `classes_`.

        >>> labels = model.predict(X, y, keep=True)
        >>> model.classes_[model.predict_proba(X[:2]).argmax(1)]
        array([0, 1])
        """
        data = replace(self._read(X), labels=None)
        found = self._run.predictor(data).predict(data.items).probabilities
        if found is None:
            raise InputError(
                "Numbers have no probabilities: predict_with_confidence gives intervals."
            )
        return found

    @property
    def classes_(self) -> Array:
        """The kept predictor's classes, sorted."""
        classifier = self._run.classifier
        if classifier is None or classifier.classes is None:
            raise AttributeError("classes_ needs a kept predictor of classes.")
        return np.asarray(classifier.names[sorting(classifier.names)])

    @property
    def accuracy_(self) -> Accuracy | None:
        """The kept predictor's `value`, `low` and `high` on its check labels, if it has any."""
        return self._run.classifier.accuracy if self._run.classifier else None

    def score(self, X: Data, y: Values = None) -> float:
        """The kept predictor's accuracy, or R², on the items of `X` that have labels `y`.

        As in scikit-learn, it is for you to give items that the predictor has not learned from.

        >>> labels = model.predict(X[:30], y[:30], keep=True)
        >>> model.score(X[30:], y[30:])
        1.0
        """
        return self._run.score(self._read(X, y))

    def transfer(self, X: Data, Z: Data, y: Values = None) -> Array:
        """Labels for `X`, from labels `y` that are known only for items `Z` of the second view.

        >>> paired.transfer(X[:2], Z, y)
        array([0, 1])
        """
        return self._run.transfer(self._read(X), self._read(Z, y, side=1), None).labels

    def pmi(self, X: Data, Z: Data = None) -> Floats:
        """The pointwise mutual information of each pair, in nats. Low values mark mismatches.

        `Z` is the second view, unless `X` holds both. Training pairs are cross-fitted.

        >>> paired.pmi(X, Z).shape
        (60,)
        """
        return self._run.pmi(self._read(X, pair=Z))

    @property
    def mutual_information_(self) -> Estimate | None:
        """A lower bound from held-out pairs, in nats: `value`, `low` and `high`."""
        critic = self._run.model.critic
        return critic.information if critic else None

    @property
    def spectrum_(self) -> Floats | None:
        """The singular value of each column of the `eigen` embedding."""
        critic = self._run.model.critic
        return critic.spectrum[: self.dim or EIGENFUNCTIONS] if critic else None

    def evaluate(
        self,
        X: Data,
        y: Values = None,
        *,
        pair: Data = None,
        groups: Values = None,
        test: Data = None,
        test_y: Values = None,
        test_groups: Values = None,
    ) -> Json:
        """Probes beside the baselines, and retrieval for pairs. Nothing trained on is scored.

        >>> model.evaluate(X, y)["linear"]["embedding"]["value"]
        1.0

        Parameters
        ----------
        X, y, pair, groups
            As for `fit`. The run remembers the groups of the items that it was fitted on.
        test, test_y, test_groups
            Items to score, in place of cross-validation. A column's name holds for both sets.
        """
        test_y = y if test_y is None and isinstance(y, str) else test_y
        test_groups = groups if test_groups is None and isinstance(groups, str) else test_groups
        other = None if test is None else self._read(test, test_y, groups=test_groups)
        return self._run.evaluate(self._read(X, y, pair, groups), other)

    def suggest(self, X: Data, n: int = 100, *, y: Values = None, check: bool = False) -> Columns:
        """The items most worth labelling next, as the columns of a table.

        >>> len(model.suggest(X, 4, y=[0, 1] + [None] * 58)["id"])
        4

        Parameters
        ----------
        X
            The pool.
        n
            How many to give. There are fewer if fewer are left.
        y
            The labels so far, as for `fit`. No labelled item is offered, nor a copy of one.
        check
            Draw a random sample instead. Once it is labelled, it gives `accuracy_`.
        """
        if not check:
            return self._run.suggest(self._read(X, y), n, y is not None)
        seed = secrets.randbits(32) if self.random_state is None else self.random_state
        return self._run.draw_checks(self._read(X, y), n, y is not None, seed)

    def labelling(self, X: Data, y: Values = None) -> Labelling:
        """Label the items of `X` one at a time, as the page of `twoview label` does.

        The labels are kept in the model, where `suggest`, `predict` and `save` find them. `y` has
        any labels to start from, as for `fit`.

        >>> session = model.labelling(X)
        >>> session.label({name: int(y[int(name)]) for name in session.suggested(6)})
        >>> model.predict(X)[:4]
        array([0, 1, 0, 1])
        """
        return Labelling(self._run, self._read(X, y), y is not None)

    def explore(self, X: Data, y: Values = None, topics: int | None = None) -> Exploration:
        """What is in the data, as the columns id, topic, duplicate_of, outlier and suspect_label.

        The result's `topics` has each topic's `size`, telling `words` and typical `examples`.

        >>> [topic.size for topic in model.explore(X, topics=2).topics]
        [30, 30]

        Parameters
        ----------
        X
            The items.
        y
            Labels, as for `fit`. Those that are probably wrong get a `likely_label` beside them.
        topics
            How many. By default a count is proposed.
        """
        return self._run.explore(self._read(X, y), topics, y is not None)

    def search(
        self,
        X: Data,
        query: object,
        n: int = 10,
        *,
        query_view: int | None = None,
        data_view: int | None = None,
    ) -> Columns:
        """The items nearest to a query, as the columns of a table.

        >>> model.search(X, X[7], 1)["id"]
        ['7']

        Parameters
        ----------
        X
            The items to search.
        query
            An id in `X`, a file, a text or one item.
        n
            How many to give.
        query_view, data_view
            For paired data, the view that each belongs to: 1 or 2. By default the first that fits.
        """
        return self._run.search(self._read(X), query, n, query_view, data_view)

    def export(self, path: Path | str, *, view: int = 1) -> str:
        """Write the embedding of `view` to `path` as ONNX. Says what preprocessing stays outside.

        >>> outside = model.export("model.onnx")  # doctest: +SKIP
        """
        return export(self._run.representation(view - 1), destination(path, (".onnx",)))

    def onnx_inputs(self, X: Data, *, view: int = 1) -> dict[str, Array]:
        """What the exported model of `view` takes for the items of `X`.

        >>> model.onnx_inputs(X)["input"].shape
        (60, 4)
        """
        return export_inputs(self._run.representation(view - 1), self._read(X, side=view - 1).items)

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the run to the folder `path`. Another run there is replaced only with `overwrite`.

        >>> model.save("run")
        """
        own = self.run_dir is not None and Path(self.run_dir).resolve() == Path(path).resolve()
        saving.save(self._run, Path(path), overwrite, update=own)


Embedder.__doc__ = with_parameters(Embedder.__doc__, Options)


def load(
    path: Path | str,
    *,
    encoder: nn.Module | None = None,
    pair_encoder: nn.Module | None = None,
    objective: type[Objective] | None = None,
    device: str = "auto",
) -> Embedder:
    """Open a saved run, of this release or an earlier one. It needs no network and runs no code.

    >>> model.save("run")
    >>> load("run").transform(X).shape
    (60, 8)

    Parameters
    ----------
    path
        The run's folder.
    encoder, pair_encoder
        If the run was fitted with modules of yours, modules of the same shape.
    objective
        If it was fitted with a subclass of `Objective`, that class. A loss function is not needed.
    device
        auto, cpu, mps, cuda or cuda:N.
    """
    run = saving.open_run(Path(path), user_modules(encoder, pair_encoder, objective), device)
    given = {"encoder": encoder, "pair_encoder": pair_encoder, "objective": objective}
    options: Json = {name: module for name, module in given.items() if module is not None}
    options |= {"embedding": run.embedding, "device": device}
    with schema.understanding(Path(path)):
        model = Embedder(**run.setup.options | options)
    model._adopt(run)
    return model


def compare(
    X: Data,
    y: Values = None,
    *,
    objectives: Sequence[object] = (),
    view_presets: Sequence[str] = (),
    presets: Sequence[str] = (),
    pair: Data = None,
    same: Values = None,
    groups: Values = None,
    **options: Any,
) -> list[Json]:
    """Fit each combination at one budget, and give a row for each, the best first.

    >>> rows = compare(X, y, objectives=["simclr", "byol"], steps=2, verbose=False)
    >>> sorted(row["objective"] for row in rows)
    ['byol', 'simclr']

    Parameters
    ----------
    X, y, pair, same, groups
        As for `Embedder.fit`.
    objectives, view_presets, presets
        Lists of values for the options `objective`, `views` and `preset`.
    options
        Any other option of `Embedder`. The budget is 20 seconds each, unless you give one.
    """
    if any(isinstance(names, str) for names in (objectives, view_presets, presets)):
        raise InputError("Give what to compare as a list of names.")
    data = read_for_fit(Given.of(X, y, pair, same, groups), common := Options(**options))
    return comparing.compare(data, common, objectives, view_presets, presets)
