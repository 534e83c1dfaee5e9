import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from nopa_ros.bench import plain
from nopa_ros.fusion.hellinger import fit_gaussians, hellinger, least_hellinger
from nopa_ros.fusion.mmd import mmd
from nopa_ros.map.votes import RelationVotes

seeds = st.integers(0, 2**31)
PARTNERS = torch.from_numpy(np.random.default_rng(0).permutation(512))


def clouds(seed, count, n=256, shift=0.0):
    """(count, n, 3) of every shape from a ball to a sheet and a rod."""
    rng = np.random.default_rng(seed)
    scales = rng.choice([0, 0.02, 0.3, 1.0], (count, 3, 1))
    turned = Rotation.random(count, rng).as_matrix() @ (rng.normal(size=(count, 3, n)) * scales)
    return torch.tensor(turned + rng.normal(0, 0.3, (count, 3, 1)) + shift, dtype=torch.float32).mT


def test_hellinger_closed_forms():
    eye = torch.eye(3)
    means, covs = torch.tensor([[0.0, 0, 0], [2, 0, 0], [0, 0, 0]]), torch.stack([eye, eye, 4 * eye])
    distances = hellinger(torch.zeros(3), eye, means, covs)
    np.testing.assert_allclose(distances, [0, np.sqrt(1 - np.exp(-0.5)), np.sqrt(1 - 0.8**1.5)], atol=1e-6)


@given(seeds, st.sampled_from([0.0, 300.0]))
def test_hellinger_matches_the_loop(seed, shift):
    sets = clouds(seed, 6, shift=shift).double()
    fits = [plain.fit(points.numpy()) for points in sets]
    expected = [plain.hellinger(a, b) for a, b in zip(fits[:3], fits[3:], strict=True)]
    np.testing.assert_allclose(hellinger(*fit_gaussians(sets[:3]), *fit_gaussians(sets[3:])), expected, atol=1e-5)


@given(seeds)
def test_the_bound_that_spares_the_device_is_never_above_the_distance(seed):
    a, b = clouds(seed, 2, n=32).double()
    assert least_hellinger(a.numpy(), b.numpy()) <= hellinger(*fit_gaussians(a), *fit_gaussians(b)) + 1e-6
    assert least_hellinger(a.numpy(), a.numpy()) < 1e-6 and least_hellinger(a.numpy(), a.numpy() + 5) > 0.9


@given(seeds, st.sampled_from([0.0, 300.0]))
def test_mmd_matches_the_loop(seed, shift):
    a, b = clouds(seed, 6, shift=shift).chunk(2)
    expected = [plain.mmd(x.double().numpy(), y.double().numpy(), PARTNERS.numpy()) for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(mmd(a, b, PARTNERS), expected, atol=5e-3)


def test_mmd_closed_forms():
    here, there = torch.zeros(1, 256, 3), torch.full((1, 256, 3), 2.0)
    across = torch.arange(512).roll(256)  # Every pair spans the gap, so sigma is the gap.
    assert mmd(here, there, across).item() == pytest.approx(np.sqrt(2 - 2 * np.exp(-0.5)), abs=1e-5)
    assert mmd(clouds(1, 1), clouds(1, 1), PARTNERS).item() < 1e-3


def won(votes, propagate=True):
    return {(m.subject, m.object): (m.predicate, m.observed) for m in votes.majorities(range(9), propagate)}


def test_majority_vote_and_one_step_of_propagation():
    votes = RelationVotes()
    for predicate in ("on", "near", "on"):
        votes.add(1, 5, predicate)
    votes.link(1, 2)
    votes.link(2, 3)
    votes.link(5, 6)
    assert won(votes, propagate=False) == {(1, 5): ("on", True)}
    assert won(votes) == {(1, 5): ("on", True), (2, 5): ("on", False), (1, 6): ("on", False)}


def test_a_retired_object_hands_on_its_votes_or_takes_them_along():
    votes = RelationVotes()
    votes.add(1, 2, "near")
    votes.add(1, 3, "on")
    votes.add(4, 1, "in")
    votes.retire(1, heir=2)
    assert won(votes) == {(2, 3): ("on", True), (4, 2): ("in", True)}
    votes.retire(2)
    assert not votes.ballots
