"""A name that another detection in the picture accounts for counts less."""

import pytest

from nopa_ros import SceneGraph2D
from nopa_ros.core.vocabulary import load_vocabulary
from nopa_ros.perception.namers.neighbours import owed_to_neighbours

NAMES, CHAIR = load_vocabulary("chair, table"), (100, 100, 200, 200)


@pytest.mark.parametrize(
    ("label", "score", "box", "is_owed"),
    [
        ("table", 0.5, (0, 0, 400, 180), True),
        ("table", 0.11, (0, 0, 400, 180), False),  # It is only a faint guess.
        ("table", 0.5, (300, 0, 400, 180), False),  # It is outside the picture.
        ("table", 0.5, (102, 100, 200, 205), False),  # It is the same thing under another name.
        ("chair", 0.5, (0, 0, 400, 180), False),
    ],
)
def test_only_a_sure_neighbour_of_another_kind_takes_its_name(label, score, box, is_owed):
    found = SceneGraph2D.of(["chair", label], [0.4, score], [CHAIR, box], usual_min_score=0.1)
    owed = dict(zip((term.name for term in NAMES.terms), owed_to_neighbours(CHAIR, found, NAMES), strict=True))
    assert {name for name, log_odds in owed.items() if log_odds} == ({"table"} if is_owed else set())
