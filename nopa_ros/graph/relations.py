"""The relations to publish: those that the detector voted for, and those that geometry alone gives."""

import numpy as np

from nopa_ros.config import FusionConfig
from nopa_ros.core.graph import Relation
from nopa_ros.graph.geometric import GeometricRelations
from nopa_ros.graph.spatial import Solids
from nopa_ros.graph.voted import VotedRelations
from nopa_ros.map.objects import surface_points
from nopa_ros.map.scene_map import SceneMap


class Relations:
    def __init__(self, scene: SceneMap, config: FusionConfig) -> None:
        self._scene, self._config = scene, config
        self._voted, self._geometric = VotedRelations(scene.relation_votes, config), GeometricRelations()

    def update(self, slots: np.ndarray, boxes: np.ndarray) -> list[Relation]:
        """Among the objects in `slots`, which are in order of id: the voted and then the geometric, each in order."""
        config, rows, particles = self._config, self._scene.objects.rows, self._scene.objects.arrays["particles"]
        solids = Solids(boxes, lambda indices: surface_points(particles.take(slots[indices], 0)))
        # Geometry speaks for an object unless most of its sightings came from a detector that predicts relations.
        unspoken = 2 * rows["relation_sightings"][slots] <= rows["sightings"][slots]
        is_subject = {"on": unspoken | True, "auto": unspoken, "off": unspoken & False}[config.geometric_relations]
        voted, geometric = self._voted.update(solids, rows["news"][slots]), self._geometric.update(solids, is_subject)
        voted_keys, geometric_keys = (pairs.subjects * len(slots) + pairs.targets for pairs in (voted, geometric))
        untaken = np.flatnonzero(~np.isin(geometric_keys, voted_keys))
        placed = geometric.facts[untaken[geometric_keys[untaken].argsort()]].tolist()
        relations: list[Relation] = voted.facts[voted_keys.argsort()].tolist()
        return relations + [relation for relation in placed if relation.score >= config.min_relation_score]
