"""Two regressions, each with weights of given signs that are drawn towards zero."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from nopa_ros.naming.verdict import shares_of

#: A weight of 1 for each standard deviation of its feature costs as much as half this many wrong examples.
_SHRINKAGE = 5.0
_DECIMALS = 3
#: From the examples' log odds to their total loss, and its derivative by each.
_Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


def _fit(table: np.ndarray, signs: Mapping[str, int], loss: _Loss) -> dict[str, float]:
    """`table` has a column for each of `signs`. A feature named "bias" is 1 throughout, and is left free."""
    is_bias = np.array([name == "bias" for name in signs])
    mean, spread = table.mean(0) * ~is_bias, table.std(0)
    spread[spread < 1e-6] = 1
    standard, shrinkage = (table - mean) / spread, _SHRINKAGE * ~is_bias

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, slopes = loss(standard @ weights)
        return total + shrinkage @ weights**2 / 2, standard.T @ slopes + shrinkage * weights

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs.values()]
    weights = minimize(objective, np.zeros(len(signs)), jac=True, method="L-BFGS-B", bounds=bounds).x / spread
    weights[is_bias] -= weights @ mean
    return dict(zip(signs, (weights.round(_DECIMALS) + 0.0).tolist(), strict=True))


def fit_chance(table: np.ndarray, right: np.ndarray, counts: np.ndarray, signs: Mapping[str, int]) -> dict[str, float]:
    """The log odds that a row is right. Each counts as much as `counts` says."""

    def loss(odds: np.ndarray) -> tuple[float, np.ndarray]:
        return float(counts @ np.logaddexp(0, np.where(right, -odds, odds))), counts * (expit(odds) - right)

    return _fit(table, signs, loss)


def fit_choice(
    table: np.ndarray, right: np.ndarray, counts: np.ndarray, owners: np.ndarray, signs: Mapping[str, int]
) -> dict[str, float]:
    """The merits by which an owner's belief goes to its right rows, or to none if it has none."""
    _, firsts, owners = np.unique(owners, return_index=True, return_inverse=True)
    has_right = np.bincount(owners, right) > 0

    def loss(merits: np.ndarray) -> tuple[float, np.ndarray]:
        shares = shares_of(merits, owners)
        on_right = np.where(has_right, np.bincount(owners, shares * right), 1 - np.bincount(owners, shares)) + 1e-12
        return float(-counts[firsts] @ np.log(on_right)), counts * shares * (1 - right / on_right[owners])

    return _fit(table, signs, loss)
