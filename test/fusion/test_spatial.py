"""Relations from geometry, on shapes with a known answer."""

import numpy as np
import pytest
import torch

from nopa_ros.fusion.extents import fit_extents
from nopa_ros.fusion.spatial import derive


def cloud(*parts):
    """256 particles from (count, low corner, high corner) blocks."""
    rng = np.random.default_rng(0)
    return np.vstack([rng.uniform(low, high, (count, 3)) for count, low, high in parts]).T


def relations(**clouds):
    particles, labels = np.array(list(clouds.values()), np.float32), np.array(list(clouds))
    found = derive(fit_extents(torch.from_numpy(particles)), labels, particles.__getitem__)
    return {(labels[s], predicate, labels[o]) for s, o, predicate, _ in found}


TOP, CLUTTER = ((-1, -0.5, 0.74), (1, 0.5, 0.76)), (16, (0.7, 0.3, 0.76), (0.9, 0.5, 0.9))
BOWL = cloud((256, (-0.1, -0.1, 0.76), (0.1, 0.1, 0.84)))


@pytest.mark.parametrize("legs", [0, 40])
def test_a_bowl_is_on_a_table_whose_box_holds_clutter(legs):
    table = cloud((240 - legs, *TOP), CLUTTER, (legs, (0.9, 0.4, 0), (1, 0.5, 0.74)))
    assert relations(table=table, bowl=BOWL) == {("bowl", "on", "table")}


def test_the_surface_under_a_thing_beats_a_box_that_reaches_under_it():
    chair = cloud((128, (-0.5, -0.9, 0), (0.6, -0.6, 0.76)), (128, (-0.5, 0.6, 0), (0.6, 0.9, 0.76)))
    assert ("bowl", "on", "table") in relations(chair=chair, table=cloud((240, *TOP), CLUTTER), bowl=BOWL)
