"""The estimator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from twoview import options as all_options
from twoview.data.items import Dataset
from twoview.data.reading import dataset
from twoview.errors import InputError
from twoview.fitting.fit import fit
from twoview.fitting.fitted import Fitted
from twoview.model.core import Model
from twoview.multiview.critic import EIGENFUNCTIONS
from twoview.multiview.statistics import Estimate
from twoview.options import Options
from twoview.run import folder as run_folder
from twoview.tasks import compare as comparing
from twoview.tasks import evaluate, export, pmi, predict, search, suggest
from twoview.tasks.predict import Predictions
from twoview.training.processes import agreed


class Embedder(TransformerMixin, BaseEstimator, Options):  # type: ignore[misc]
    """Learns vectors on which a linear model does well with few labels.

    Data is a path, an array, a data frame, a list of strings or of arrays, or what `twoview.read`
    gives. The options are the fields of `twoview.options.Options`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(
        self, X: Any, y: Any = None, *, pair: Any = None, same: Any = None, groups: Any = None
    ) -> Self:
        """Labels serve the verdict and `predict`. Only `objective="supcon"` trains on them."""
        fitted = fit(dataset(X, y, pair, same, groups), self)
        self._adopt(fitted)
        if fitted.stopped:
            raise fitted.stopped
        return self

    def _adopt(self, fitted: Fitted) -> None:
        self._fitted, model = fitted, fitted.model
        self.verdict_, self.plan_, self.history_ = model.verdict, model.plan, model.history
        encoder = model.network.tower(0)
        self.encoder_ = getattr(encoder, "module", encoder)
        self.__dict__.pop("n_features_in_", None)
        if count := model.kinds[0].column_count:
            self.n_features_in_ = count

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self._fitted.model

    def _data(
        self, X: Any, y: Any = None, pair: Any = None, groups: Any = None, side: int = 0
    ) -> Dataset:
        model = self._model
        model.refuse_seen_label(y if isinstance(y, str) else getattr(y, "name", None))
        return model.shaped(dataset(X, y, pair, groups=groups, id=model.roles.get("id")), side)

    def _vectors(self, X: Any, side: int) -> Any:
        sides, chosen = self._data(X, side=side).sides, all_options.checked(self)
        return self._model.vectors(sides[-1 if side else 0], chosen.embedding, side, chosen.dim)

    def transform(self, X: Any) -> Any:
        """Float32 vectors, one row an item, in input order."""
        return self._vectors(X, 0)

    def transform_pair(self, Z: Any) -> Any:
        """The second view, in the same space."""
        return self._vectors(Z, 1)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        width = self._model.width(self.embedding, self.dim)
        return np.array([f"embedder{at}" for at in range(width)], object)

    def predict(self, X: Any, y: Any = None, *, groups: Any = None, keep: bool = False) -> Any:
        """Labels for X, learned from the few in `y`, or else from those that `fit` saw.

        With `keep`, the predictor learned from `y` replaces the model's own.
        """
        return self.predict_with_confidence(X, y, groups=groups, keep=keep).labels

    def predict_with_confidence(
        self, X: Any, y: Any = None, *, groups: Any = None, keep: bool = False
    ) -> Predictions:
        model, data = self._model, self._data(X, y, groups=groups)
        given = y is not None or (isinstance(X, Dataset) and X.labels is not None)
        classifier = predict.learn(model, model.with_pair(data)) if given else model.classifier
        if keep:
            model.classifier = classifier
        return predict.predict(model, data.items, classifier)

    def transfer(self, X: Any, Z: Any, y: Any = None) -> Any:
        """Predict for X from labels that are known only for items Z of the other view."""
        return predict.transfer(self._model, self._data(X).items, self._data(Z, y, side=1)).labels

    def pmi(self, X: Any, Z: Any = None) -> Any:
        """Each pair's pointwise mutual information, in nats. Training pairs are cross-fitted."""
        return pmi.pmi(self._model, self._model.with_pair(self._data(X, pair=Z)))

    @property
    def mutual_information_(self) -> Estimate | None:
        """On held-out pairs, in nats, with its interval."""
        critic = self._model.critic
        return Estimate(*critic.information) if critic and critic.information else None

    @property
    def spectrum_(self) -> Any:
        """The singular value of each column of the `eigen` embedding."""
        critic = self._model.critic
        return critic.spectrum[: self.dim or EIGENFUNCTIONS] if critic else None

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        pair: Any = None,
        groups: Any = None,
        test: Any = None,
        test_y: Any = None,
    ) -> dict[str, Any]:
        """Probes beside the baselines, by cross-validation or on `test`; retrieval for pairs."""
        model = replace(self._model, embedding=self.embedding)
        test_y = y if test_y is None and isinstance(y, str) else test_y
        other = None if test is None else model.with_pair(self._data(test, test_y))
        return evaluate.evaluate(model, model.with_pair(self._data(X, y, pair, groups)), other)

    def suggest(self, X: Any, n: int = 100) -> dict[str, list[Any]]:
        """The items most worth labelling, as the columns of a table."""
        return suggest.suggest(self._model, self._data(X), n)

    def search(
        self,
        X: Any,
        query: Any,
        n: int = 10,
        *,
        query_view: int | None = None,
        data_view: int | None = None,
    ) -> dict[str, list[Any]]:
        """The items of X nearest to a text, a file, an id or one item."""
        return search.search(self._model, self._data(X), query, n, query_view, data_view)

    def export(self, path: Path | str, *, view: int = 1) -> str:
        """Write an ONNX model, and say what preprocessing stays outside it."""
        return export.export(replace(self._model, embedding=self.embedding), path, view - 1)

    def onnx_inputs(self, X: Any, *, view: int = 1) -> dict[str, Any]:
        """What the exported model takes for these items."""
        kind, items = self._model.kind(view - 1), self._data(X, side=view - 1).items
        prepared, rows = kind.prepare(items), np.arange(len(items))
        return {name: values.numpy() for name, values in kind.to_export(prepared, rows).items()}

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the run folder. Only the model's own `run_dir` is replaced unasked."""
        folder, self._model.embedding = Path(path), self.embedding
        own = self.run_dir is not None and Path(self.run_dir).resolve() == folder.resolve()
        agreed(lambda: run_folder.claim(folder, overwrite or own))
        self._fitted.save(folder)


def load(
    path: Path | str, *, encoder: Any = None, pair_encoder: Any = None, device: str = "auto"
) -> Embedder:
    """Open a saved run. If it was fitted with a module of yours, pass one of the same shape."""
    fitted = Fitted.load(
        Path(path), [encoder, encoder if pair_encoder is None else pair_encoder], device
    )
    given = {"encoder": encoder, "pair_encoder": pair_encoder}
    options = fitted.model.options | {
        name: module for name, module in given.items() if module is not None
    }
    try:
        model = Embedder(**options, embedding=fitted.model.embedding, device=device)  # type: ignore[arg-type]
    except TypeError as error:
        raise run_folder.damaged(Path(path), error) from None
    model._adopt(fitted)
    return model


def compare(
    X: Any,
    y: Any = None,
    *,
    objectives: Sequence[str] = (),
    view_presets: Sequence[str] = (),
    presets: Sequence[str] = (),
    pair: Any = None,
    same: Any = None,
    groups: Any = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Fit each combination at one budget, and give a row for each. `options` go to all."""
    if any(isinstance(names, str) for names in (objectives, view_presets, presets)):
        raise InputError("Give what to compare as a list of names.")
    data = dataset(X, y, pair, same, groups)
    return comparing.compare(data, Options(**options), objectives, view_presets, presets)
