"""CCA as a scikit-learn transformer."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from twoview.aliases import Floats, Rows
from twoview.data.items import Dataset, Items
from twoview.data.labels import key_codes
from twoview.data.reading import Given, load
from twoview.errors import InputError
from twoview.kinds.base import Request
from twoview.kinds.table.kind import Table
from twoview.multiview import canonical


def _groups(data: Dataset) -> Rows | None:
    return None if data.groups is None else key_codes(data.groups)


class CCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Canonical correlation analysis of two tables.

    It finds the directions a and b that maximise corr(a·x, b·z), then the next such pair that is
    uncorrelated with those, and so on (Hotelling 1936).

    >>> x = np.random.default_rng(0).normal(size=(500, 3))
    >>> CCA(min_correlation=0.5).fit(x, pair=x[:, :2] + 0.1 * x[::-1, :2]).transform(x).shape
    (500, 2)

    Parameters
    ----------
    dim
        The most components to keep.
    regularisation
        From 0 to 1. By default it is columns / (columns + rows) for each view.
    min_correlation
        Keep only the components whose held-out correlation reaches this (Foster, Kakade and Zhang).
    weighted
        Scale weak components down, which suits a linear probe. Without, each has variance 1.
    random_state
        The seed of the folds and the permutations.
    """

    def __init__(
        self,
        dim: int | None = None,
        *,
        regularisation: float | None = None,
        min_correlation: float | None = None,
        weighted: bool = True,
        random_state: int = 0,
    ) -> None:
        self.dim, self.regularisation, self.min_correlation = dim, regularisation, min_correlation
        self.weighted, self.random_state = weighted, random_state

    def _numbers(self, items: Items, side: int) -> Floats:
        """Complete arrays are used as they are. Other tables are read as in `Embedder`."""
        if (table := self._tables[side]) is not None:
            return table.simple(table.prepare(items), np.arange(len(items))).astype(np.float64)
        values, width = np.asarray(items.values, np.float64), len(self.columns_[side])
        if values.shape[1:] != (width,) or not np.isfinite(values).all():
            raise InputError(f"Expected {width} columns of finite numbers, not {values.shape}.")
        return values

    def fit(
        self, X: object, y: object = None, *, pair: object = None, groups: object = None
    ) -> Self:
        """Fit to the views `X` and `pair`. Folds keep `groups` together, and `y` is ignored.

        >>> len(CCA(2).fit(X, pair=Z).correlations_)
        2
        """
        data = load(Given.of(X, pair=pair, groups=groups))
        if data.pair is None:
            raise InputError("CCA needs a second view: call fit(X, pair=Z).")
        if not 0 <= (self.regularisation or 0) <= 1 or (self.dim is not None and self.dim < 1):
            raise InputError("regularisation must be from 0 to 1, and dim at least 1.")
        self._tables = [
            None
            if side.form == "array" and len(side.shape) == 1 and np.isfinite(side.values).all()
            else Table.fit(side, Request(linear=True))
            for side in data.sides
        ]
        self.columns_ = [
            table.feature_names if table else [f"x{at}" for at in range(side.shape[0])]
            for table, side in zip(self._tables, data.sides, strict=True)
        ]
        x, z = map(self._numbers, data.sides, (0, 1))
        found = canonical.solve(
            x, z, self.dim, self.regularisation, _groups(data), self.random_state
        )
        self._kept = np.arange(len(found.correlations))
        if (least := self.min_correlation) is not None:
            self._kept = self._kept[found.held_out >= least]
        if not len(self._kept):
            raise InputError(f"No held-out correlation reaches {least}: lower min_correlation.")
        self._found, self._n_features_out = found, len(self._kept)
        self.training_correlations_ = found.correlations[self._kept]
        self.weights_ = [weights[:, self._kept] for weights in found.weights]
        return self

    @property
    def correlations_(self) -> Floats:
        """Cross-validated, so near 0 for noise."""
        return self._found.held_out[self._kept]

    def _coordinates(self, given: object, side: int, weighted: bool) -> Floats:
        check_is_fitted(self)
        sides = load(Given(given)).sides
        values = self._numbers(sides[min(side, len(sides) - 1)], side)
        scale = canonical.emphasis(self.correlations_.clip(0)) if weighted else 1
        return (values - self._found.centres[side]) @ (self.weights_[side] * scale)

    def transform(self, X: object) -> Floats:
        """The canonical coordinates of rows `X` of the first view.

        >>> cca.transform(X).shape
        (60, 2)
        """
        return self._coordinates(X, 0, self.weighted)

    def transform_pair(self, Z: object) -> Floats:
        """The canonical coordinates of rows `Z` of the second view.

        >>> cca.transform_pair(Z).shape
        (60, 2)
        """
        return self._coordinates(Z, 1, self.weighted)

    def regress(self, X: object, X_labelled: object, y: object) -> Floats:
        """Predict numbers for `X` from those, `y`, of the rows `X_labelled`.

        This is Kakade and Foster's shrinkage: β_i = λ_i · mean(x_i · y).

        >>> cca.regress(X, X[:10], X[:10, 0]).shape
        (60,)
        """
        labelled, y = self._coordinates(X_labelled, 0, False), np.asarray(y, np.float64)
        if len(y) != len(labelled) or not np.isfinite(y).all():
            raise InputError(f"y must be {len(labelled):,} finite numbers, one a labelled row.")
        slopes = (labelled * self.correlations_.clip(0)).T @ (y - y.mean(0)) / len(y)
        return np.asarray(y.mean(0) + self._coordinates(X, 0, False) @ slopes)

    def drivers(self, component: int = 0, count: int = 5) -> list[dict[str, float]]:
        """For each view, the `count` columns that correlate most with a `component`.

        >>> [len(columns) for columns in cca.drivers(0, 3)]
        [3, 3]
        """
        return canonical.drivers(self._found, self.columns_, self._kept[component], count)

    def p_value(self, X: object, pair: object = None, groups: object = None) -> float:
        """The chance that unrelated views look as related as `X` and `pair`, by 199 permutations.

        Each of the `groups` gives one row.

        >>> cca.p_value(X, Z)
        0.005
        """
        data = load(Given.of(X, pair=pair, groups=groups))
        if data.pair is None:
            raise InputError("The p-value needs both views: call p_value(X, Z).")
        x, z = map(self._numbers, data.sides, (0, 1))
        return canonical.p_value(self._found, x, z, _groups(data), self.random_state)

    def summary(self) -> str:
        """The first three components, with their held-out correlations and main columns.

        >>> cca.summary()[:11]
        'Component 1'
        """
        return canonical.summary(self._found, self.columns_)
