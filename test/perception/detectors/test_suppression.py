"""Suppression in fixed shapes, against a worked example and against torchvision's."""

import numpy as np
import pytest
import torch
from torchvision.ops import batched_nms, nms

from nopa_ros.core.vocabulary import Term, default_vocabulary
from nopa_ros.perception.detectors.suppression import detections_of, kept_rows, kind_numbers, settled, verdicts


def distinct(boxes, scores, names, terms, size, min_score):
    """A graph for each image, and how many tries they took."""
    given, tries = [*map(torch.as_tensor, (boxes, scores, names)), kind_numbers(terms), size, min_score], []
    tables = settled(lambda candidates: tries.append(candidates) or verdicts(*given, candidates).numpy())
    return [detections_of(kept_rows(table), terms) for table in tables], len(tries)


def test_doubles_and_background_are_dropped():
    terms = default_vocabulary().terms
    proposals = [
        ("chair", 0.5, [0, 0, 40, 40]),
        ("stool", 0.4, [0, 0, 40, 25]),  # of the chair's kind
        ("cushion", 0.3, [0, 0, 40, 25]),
        ("toilet", 0.45, [0, 0, 40, 38]),  # the chair's own box
        ("wall", 0.6, [50, 0, 100, 50]),
        ("door", 0.2, [50, 0, 99, 50]),  # the wall's own box
        ("cup", 0.09, [0, 60, 10, 70]),
        ("lamp", 0.2, [90, 70, 120, 90]),
        ("tv", 0.9, [0, 85, 20, 95]),  # in the padding
    ]
    labels, scores, boxes = zip(*proposals, strict=True)
    given = np.float32([boxes]), [scores], [[terms.index(default_vocabulary().find(label)) for label in labels]]
    (graph,), _ = distinct(*given, terms, (80, 100), 0.1)
    assert graph.labels == ["chair", "cushion", "lamp"] and graph.boxes[2].tolist() == [90, 70, 100, 80]
    assert not distinct(*given, terms, (80, 100), 1)[0][0].labels


@pytest.mark.parametrize(("min_score", "tries"), [(0.8, 1), (0, 3)])
def test_each_image_of_a_batch_gets_greedy_suppression(min_score, tries):
    torch.manual_seed(0)
    terms = [Term(f"name {number}", f"kind {number // 2}") for number in range(6)]
    starts, scores, names = 30 * torch.rand(3, 400, 2), torch.rand(3, 400), torch.randint(6, (3, 400))
    boxes = torch.cat([starts, starts + 20 + 10 * torch.rand(3, 400, 2)], 2)
    graphs, taken = distinct(boxes, scores, names, terms, (100, 100), min_score)
    for graph, corners, score, name in zip(graphs, boxes, scores, names, strict=True):
        rows = torch.where(score >= min_score)[0]
        rows = rows[batched_nms(corners[rows], score[rows], name[rows] // 2, 0.5)]
        rows = rows[nms(corners[rows], score[rows], 0.8)]
        assert graph.boxes.tolist() == corners[rows].tolist() and graph.labels == [terms[n].name for n in name[rows]]
    assert taken == tries


def test_a_long_chain_of_overlaps_keeps_every_other_box():
    boxes = np.float32([[[3 * link, 0, 3 * link + 10, 10] for link in range(41)]])
    scores = np.linspace([0.9], [0.5], 41, dtype=np.float32).T
    (graph,), tries = distinct(boxes, scores, [[0] * 41], [Term("book", "book")], (10, 200), 0.1)
    assert graph.boxes.tolist() == boxes[0, ::2].tolist() and tries > 1
