"""scikit-learn estimators. Each `fit` runs a whole search, so cross-validation stays honest."""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from termwise.core.options import Options
from termwise.errors import check_choice
from termwise.tables.frames import column_names

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
except ImportError as error:
    raise ImportError("termwise.sklearn needs: pip install scikit-learn") from error
from sklearn.feature_selection import SelectorMixin
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from termwise.api import select
from termwise.contracts import Bools, Floats
from termwise.core.design.table import Table
from termwise.core.formula.terms import read_formula
from termwise.core.plugins import registry
from termwise.core.syntax import Name, parse_formula, quote
from termwise.errors import TermwiseError, listing
from termwise.tables.frames import read, stored_index
from termwise.tables.rows import response_name
from termwise.tables.series import read_column

__all__ = ["TermwiseClassifier", "TermwiseRegressor", "TermwiseSelector"]


@dataclass(eq=False, repr=False)
class _Termwise(BaseEstimator, Options):  # type: ignore[misc]
    """What the estimators share. `family=None` is the usual one for the estimator."""

    formula: str = "."
    _: KW_ONLY
    family: Any = None
    missing: Literal["refuse", "indicator"] = "refuse"  # type: ignore[assignment]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self.missing == "indicator"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, order: Any = None
    ) -> Self:
        """Search. `groups` and `order` have one value for each row, and shape the inner folds."""
        check_choice("missing", self.missing, ("refuse", "indicator"))
        if y is None:
            name = type(self).__name__
            raise TermwiseError(f"{name} requires y to be passed, but the target y is None.")
        table = self._table(X, reset=True)
        response_name(y, table.columns)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(X, y, groups, order)
        formula, response = self._formula(table.names)
        weights = _weights(sample_weight, table.n)
        y = self._response(y, weights)
        table = table.with_columns({response: y})
        table.index = stored_index(X)
        self._refuse_missing(table, read_formula(formula, table.names).predictors)

        by_row = {"groups": groups, "order": order}
        by_row = {k: read_column(v, k) for k, v in by_row.items() if v is not None}
        options = self.get_params(deep=False)
        del options["formula"]
        if self.weighting == "auto" and weights is not None and not (weights % 1).any():
            options["weighting"] = "frequency"  # as scikit-learn means them
        options["family"] = self._family()
        options["missing"] = "indicator" if self.missing == "indicator" else "auto"
        options["n_jobs"] = 1 if self.n_jobs is None else self.n_jobs
        selection = select(formula, table, weights=weights, progress=False, **by_row, **options)
        if selection.found.interrupted:
            raise KeyboardInterrupt  # or a grid search would go on, with a stunted model
        self.selection_, self.model_, self.terms_ = selection, selection.best, selection.best.terms
        return self

    def _family(self) -> Any:
        return self.family

    def _response(self, y: NDArray[Any], weights: Floats | None) -> Any:
        return read_column(y, "y")

    def _names(self) -> list[str]:
        numbered = (f"x{j}" for j in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _table(self, X: Any, reset: bool) -> Table:
        """X under the names that it had in `fit`. Only a data frame may hold text or dates."""
        if nw.dependencies.is_into_dataframe(X):
            self._check_columns(X, reset)
        else:
            finite = "allow-nan" if self.missing == "indicator" else True
            least = 2 if reset else 1
            X = validate_data(
                self, X, reset=reset, ensure_all_finite=finite, ensure_min_samples=least
            )
        own = column_names(X)
        known = {} if reset else self.model_.fitted.zones
        pairs = list(zip(own, self._names(), strict=True))
        table = read(X, None, {old: known[new] for old, new in pairs if new in known})
        zones = {new: table.zones[old] for old, new in pairs if old in table.zones}
        columns = dict(zip(self._names(), table.columns.values(), strict=True))
        return Table(columns, table.n, table.matrix, zones)

    def _check_columns(self, X: Any, reset: bool) -> None:
        """Before 1.9, scikit-learn finds no column names in some frames, so they are kept here."""
        if nw.dependencies.is_pandas_dataframe(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return
        names = column_names(X)
        fitted = getattr(self, "feature_names_in_", None)
        if reset:
            self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
        elif fitted is None:
            validate_data(self, X, reset=False, skip_check_array=True)
        elif names != list(fitted):
            raise TermwiseError(
                f"The feature names should match those that were passed during fit. X has "
                f"{listing(names)}; give {listing(fitted)}, in that order."
            )

    def _formula(self, names: list[str]) -> tuple[str, str]:
        """The whole formula, and the name that it gives to y."""
        if not isinstance(self.formula, str):
            raise TermwiseError(f"formula= must be text such as 'a + b', not {self.formula!r}.")
        if "~" not in "".join(self.formula.split("`")[::2]):
            response = "y"
            while response in names:
                response += "_"
            return f"{quote(response)} ~ {self.formula}", response
        left, _ = parse_formula(self.formula)
        if not isinstance(left, Name):
            raise TermwiseError(
                "The left of '~' can only name y here, since predictions must be on its scale. "
                "To transform it, use TransformedTargetRegressor."
            )
        if left.text in names:
            raise TermwiseError(f"{left.text!r} is the response, so X must not hold it.")
        return self.formula, left.text

    def _refuse_missing(self, table: Table, names: list[str]) -> None:
        if self.missing == "refuse" and table.lacking(names).any():
            raise TermwiseError(f'{_gaps(table, names)}. Impute them, or pass missing="indicator".')

    def _predict(self, X: Any, scale: Literal["response", "link"] = "response") -> Floats:
        check_is_fitted(self)
        table = self._table(X, reset=False)
        self._refuse_missing(table, self.model_.variables)
        predicted = self.model_.predict(table, scale=scale)
        if np.isnan(predicted).any():
            gaps = _gaps(table, self.model_.variables)
            raise TermwiseError(f"{gaps}. Impute those of the columns that had none in fit.")
        return predicted


def _gaps(table: Table, names: list[str]) -> str:
    lacking = (name for name in names if table.lacking([name]).any())
    return f"X has missing values (NaN) in {listing(lacking)}"


def _weights(given: Any, n: int) -> Floats | None:
    if given is None:
        return None
    given = np.full(n, given) if np.isscalar(given) else given
    weights: Floats = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n,):
        raise TermwiseError(f"sample_weight has the shape {weights.shape}, and X has {n} rows.")
    if (weights < 0).any() or not weights.any():
        raise TermwiseError("sample_weight must have no negative weight, and not all be zero.")
    return weights


class TermwiseRegressor(RegressorMixin, _Termwise):  # type: ignore[misc]
    """The best regression among the terms of `formula`, such as `"poly(x, range(1, 6)) + z"`.

    The other parameters are those of `termwise.select`. Whole-number sample weights count repeated
    rows, unless `weighting` says otherwise. After `fit`, `model_` is the winning `Model`, `terms_`
    its terms and `selection_` the whole `Selection`.
    """

    def predict(self, X: Any) -> Floats:
        return self._predict(X)


class TermwiseClassifier(ClassifierMixin, _Termwise):  # type: ignore[misc]
    """The best logistic model for two classes, with the parameters of `TermwiseRegressor`.

    The event is `classes_[1]`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _family(self) -> Any:
        family = registry.resolve("family", "binomial" if self.family is None else self.family)
        if not family.binary or family.trials_column:
            raise TermwiseError(f"The family {registry.describe(family)} is not for two classes.")
        with suppress(TermwiseError):
            if family.classes(("0", "1"), True) is None:
                return family
        raise TermwiseError("The classifier's event is always classes_[1]. Leave out event=.")

    def _response(self, y: NDArray[Any], weights: Floats | None) -> Floats:
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise TermwiseError(f"Only binary classification is supported, and y is {kind}.")
        self.classes_, codes = np.unique(y, return_inverse=True)
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise TermwiseError("y has only one class with any weight. A classifier needs two.")
        return codes.astype(float)

    def decision_function(self, X: Any) -> Floats:
        """The linear predictor: for the logit link, the log odds of `classes_[1]`."""
        return self._predict(X, "link")

    def predict_proba(self, X: Any) -> Floats:
        event = self._predict(X)
        return np.column_stack([1 - event, event])

    def predict(self, X: Any) -> NDArray[Any]:
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])


class TermwiseSelector(SelectorMixin, _Termwise):  # type: ignore[misc]
    """Keeps the columns that the best model uses, with the parameters of `TermwiseRegressor`.

    For two classes, pass `family="binomial"`.
    """

    def transform(self, X: Any) -> Any:
        """The chosen columns. Those of a frame are picked first, so the rest may be of any type."""
        if not nw.dependencies.is_into_dataframe(X):
            return super().transform(X)
        chosen = self.get_support(indices=True).tolist()
        self._check_columns(X, reset=False)
        frame = nw.from_native(X, eager_only=True)
        if not chosen:
            return np.empty((len(frame), 0))
        kept = frame[:, chosen]
        if _get_output_config("transform", self)["dense"] != "default":
            return kept.to_native()
        columns = [column.to_numpy() for column in kept.iter_columns()]
        if all(column.dtype.kind in "biuf" for column in columns):
            return np.column_stack(columns)
        return np.array(kept.rows(), dtype=object)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return np.isin(self._names(), self.model_.variables)
