"""Two regressions, each with bounded weights that are drawn towards zero."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from nopa_ros.core.weights import Bounds
from nopa_ros.naming.verdict import shares_of

#: A weight of 1 for each standard deviation of its feature costs as much as half this many wrong examples.
_SHRINKAGE = 2.0
_LEAST_SPREAD = (
    0.1  # A feature that seldom varies counts as having this one, or a few examples would decide its weight.
)
_DECIMALS = 3
#: From the examples' log odds to their total loss, and its derivative by each.
_Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


def _fit(table: np.ndarray, bounds: Mapping[str, Bounds], loss: _Loss) -> dict[str, float]:
    """`table` has a column for each of `bounds`. A feature named "bias" is 1 throughout, and is left free."""
    is_bias = np.array([name == "bias" for name in bounds])
    mean, spread = table.mean(0) * ~is_bias, np.maximum(table.std(0), _LEAST_SPREAD)
    standard, shrinkage = (table - mean) / spread, _SHRINKAGE * ~is_bias

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, slopes = loss(standard @ weights)
        return total + shrinkage @ weights**2 / 2, standard.T @ slopes + shrinkage * weights

    limits = np.array(list(bounds.values())) * spread[:, None]
    weights = minimize(objective, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=limits).x / spread
    weights[is_bias] -= weights @ mean
    return dict(zip(bounds, (weights.round(_DECIMALS) + 0.0).tolist(), strict=True))


def fit_chance(
    table: np.ndarray, right: np.ndarray, counts: np.ndarray, bounds: Mapping[str, Bounds]
) -> dict[str, float]:
    """The log odds that a row is right. Each counts as much as `counts` says."""

    def loss(odds: np.ndarray) -> tuple[float, np.ndarray]:
        return float(counts @ np.logaddexp(0, np.where(right, -odds, odds))), counts * (expit(odds) - right)

    return _fit(table, bounds, loss)


def fit_choice(
    table: np.ndarray, right: np.ndarray, counts: np.ndarray, owners: np.ndarray, bounds: Mapping[str, Bounds]
) -> dict[str, float]:
    """The merits by which an owner's belief goes to its right rows, or to none if it has none."""
    _, firsts, owners = np.unique(owners, return_index=True, return_inverse=True)
    has_right = np.bincount(owners, right) > 0

    def loss(merits: np.ndarray) -> tuple[float, np.ndarray]:
        shares = shares_of(merits, owners)
        on_right = np.where(has_right, np.bincount(owners, shares * right), 1 - np.bincount(owners, shares)) + 1e-12
        return float(-counts[firsts] @ np.log(on_right)), counts * shares * (1 - right / on_right[owners])

    return _fit(table, bounds, loss)
