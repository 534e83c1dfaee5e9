"""The regressions recover the weights that their examples were drawn with."""

import numpy as np
import pytest
from scipy.special import expit

from nopa_ros.core.weights import AGAINST, EITHER, FOR
from nopa_ros.fitting.regression import fit_chance, fit_choice
from nopa_ros.naming.verdict import shares_of

BOUNDS, WEIGHTS = {"good": FOR, "bad": AGAINST, "bias": EITHER}, np.array([1.5, -0.05, -0.5])


def examples(rows):
    rng = np.random.default_rng(0)
    return np.c_[rng.normal(1, 1, rows), rng.normal(40, 20, rows), np.ones(rows)], rng


def test_a_chance():
    table, rng = examples(20_000)
    right = rng.random(len(table)) < expit(table @ WEIGHTS)
    assert list(fit_chance(table, right, np.ones(len(table)), BOUNDS).values()) == pytest.approx(WEIGHTS, rel=0.2)


def test_a_choice_among_four_or_none():
    table, rng = examples(40_000)
    owners = np.arange(len(table)) // 4
    ends = shares_of(table @ WEIGHTS, owners).reshape(-1, 4).cumsum(1)
    right = (np.arange(4) == (rng.random((len(ends), 1)) > ends).sum(1, keepdims=True)).ravel()
    fitted = fit_choice(table, right, np.ones(len(table)), owners, BOUNDS)
    assert list(fitted.values()) == pytest.approx(WEIGHTS, rel=0.2)


def test_a_weight_keeps_its_sign_and_a_constant_feature_gets_none():
    table, rng = examples(2000)
    right, table[:, 1] = rng.random(len(table)) < expit(-table[:, 0]), 7
    fitted = fit_chance(table, right, np.ones(len(table)), BOUNDS)
    assert (fitted["good"], fitted["bad"]) == (0, 0) and expit(fitted["bias"]) == pytest.approx(right.mean(), abs=0.01)
