import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from nopa_ros.bench import plain
from nopa_ros.fusion import extents
from nopa_ros.fusion.absorb import rounds
from nopa_ros.fusion.draws import make_draws
from nopa_ros.fusion.hellinger import fit_gaussians, hellinger
from nopa_ros.fusion.mmd import mmd
from nopa_ros.fusion.resample import kde_resample, refresh, systematic
from nopa_ros.fusion.votes import RelationVotes

seeds = st.integers(0, 2**31)
DRAW = make_draws(0, 256, False, torch.device("cpu"))[0]


def clouds(seed, count, n=256, shift=0.0):
    """(count, 3, n) of every shape from a ball to a sheet and a rod."""
    rng = np.random.default_rng(seed)
    scales = rng.choice([0, 0.02, 0.3, 1.0], (count, 3, 1))
    turned = Rotation.random(count, rng).as_matrix() @ (rng.normal(size=(count, 3, n)) * scales)
    return torch.tensor(turned + rng.normal(0, 0.3, (count, 3, 1)) + shift, dtype=torch.float32)


def test_hellinger_closed_forms():
    eye = torch.eye(3)
    distances = hellinger(
        torch.tensor([[0.0, 0, 0], [0, 0, 0], [2, 0, 0], [0, 0, 0]]), torch.stack([eye, eye, eye, 4 * eye]), 1
    )
    np.testing.assert_allclose(distances[0], [0, np.sqrt(1 - np.exp(-0.5)), np.sqrt(1 - 0.8**1.5)], atol=1e-6)


@given(seeds, st.sampled_from([0.0, 300.0]))
def test_hellinger_matches_the_loop(seed, shift):
    sets = clouds(seed, 7, shift=shift)
    fits = [plain.fit(points.T.double().numpy()) for points in sets]
    expected = [[plain.hellinger(a, b) for b in fits[3:]] for a in fits[:3]]
    np.testing.assert_allclose(hellinger(*fit_gaussians(sets), 3), expected, atol=5e-3)


@given(seeds, st.sampled_from([0.0, 300.0]))
def test_mmd_matches_the_loop(seed, shift):
    a, b = clouds(seed, 6, shift=shift).chunk(2)
    expected = [
        plain.mmd(x.T.double().numpy(), y.T.double().numpy(), DRAW.partners.numpy()) for x, y in zip(a, b, strict=True)
    ]
    np.testing.assert_allclose(mmd(a, b, DRAW.partners), expected, atol=5e-3)


def test_mmd_closed_forms():
    here, there = torch.zeros(1, 3, 256), torch.full((1, 3, 256), 2.0)
    across = torch.arange(512).roll(256)  # every pair spans the gap, so sigma is the gap
    assert mmd(here, there, across).item() == pytest.approx(np.sqrt(2 - 2 * np.exp(-0.5)), abs=1e-5)
    assert mmd(clouds(1, 1), clouds(1, 1), DRAW.partners).item() < 1e-3


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30).filter(any))
def test_systematic_draws_in_proportion(weights):
    indices, total = systematic(torch.tensor([weights], dtype=torch.float32), DRAW.quantiles)
    counts = np.bincount(indices[0], minlength=len(weights))
    assert total.item() == sum(weights) and not counts[np.array(weights) == 0].any()
    assert np.abs(counts - 256 * np.array(weights) / sum(weights)).max() <= 1


def test_kde_resampling_keeps_the_size_drops_strays_and_never_swells():
    generator = torch.Generator().manual_seed(0)
    particles = torch.rand(1, 3, 256, generator=generator)
    particles[..., 1:6] = 9
    for views, draw in enumerate(make_draws(0, 256, False, torch.device("cpu")), 2):
        new = torch.rand(1, 3, 256, generator=generator)
        particles = kde_resample(particles, new, torch.tensor([1 / views]), draw.partners, draw.quantiles)
    assert particles.shape == (1, 3, 256) and particles.min() >= 0 and particles.max() <= 1


def test_refresh_replaces_the_share():
    merged = refresh(torch.zeros(1, 3, 256), torch.ones(1, 3, 256), torch.full((1, 256), 0.25), DRAW.lottery)
    assert merged.sum(2).tolist() == [[64, 64, 64]]


@given(st.lists(st.integers(-1, 4), max_size=12))
def test_rounds_take_each_target_once_at_a_time(targets):
    targets = np.array(targets, int)
    groups = list(rounds(targets))
    assert sorted(i for group in groups for i in group) == np.flatnonzero(targets >= 0).tolist()
    assert all(len(set(targets[group])) == len(group) for group in groups)


def test_extent_of_a_turned_box_ignores_strays():
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 256)) * [[2], [0.5], [1]]
    points[:, :3] = 8
    points = Rotation.from_euler("z", 30, degrees=True).as_matrix() @ points + [[5], [6], [7]]
    (extent,) = extents.fit_extents(torch.tensor(points[None], dtype=torch.float32))
    np.testing.assert_allclose(extent[extents.CENTRE], (5, 6, 7), atol=0.05)
    np.testing.assert_allclose(extent[extents.HALF], (1, 0.25, 0.5), atol=0.06)
    assert np.degrees(extent[extents.YAW]) == pytest.approx(30, abs=5)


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
