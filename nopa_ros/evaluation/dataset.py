"""The annotations of 3DSSG and ReplicaSSG, in the folders that FROSS's preparation leaves."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from plyfile import PlyData, PlyParseError

from nopa_ros.core.errors import NopaError, blaming
from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.graph2d import Relation2D, SceneGraph2D


@dataclass(frozen=True)
class _Layout:
    name: str
    folder: str
    objects: str
    class_map: str
    map_key: str
    list_prefix: str
    boxes: str


_LAYOUTS = (
    _Layout(
        "3RScan", "3DSSG_subset", "3DSSG/objects.json", "3dssg_to_scannet.json", "3DSSG2NYUv2", "ScanNet", "2DSG20"
    ),
    _Layout(
        "ReplicaSSG",
        "ReplicaSSG",
        "ReplicaSSG/objects.json",
        "replica_to_visual_genome.json",
        "Replica2VisualGenome",
        "VisualGenome",
        "2DSG",
    ),
)


@dataclass(frozen=True)
class Truth:
    """One scan's objects and relations, in the evaluated classes only."""

    labels: dict[int, str]
    relations: list[tuple[int, int, str]]
    points: np.ndarray  #: (N, 3)
    point_ids: np.ndarray  #: (N,)


@contextmanager
def _json(path: Path) -> Iterator[Any]:
    try:
        yield orjson.loads(read_text(path))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise NopaError(f"{path} is not in the data set's format ({type(error).__name__}: {error})") from error


class Dataset:
    def __init__(self, root: Path) -> None:
        layout = next((layout for layout in _LAYOUTS if (root / layout.folder).is_dir()), None)
        if layout is None:
            raise NopaError(f"{root} is not a data set: it has neither a 3DSSG_subset nor a ReplicaSSG folder")
        self.root, self.name, self._layout = root, layout.name, layout
        self.truth = lru_cache(maxsize=200)(self._read_truth)  # a sweep scores each scan many times
        with _json(root / layout.folder / layout.class_map) as names:
            self.classes: list[str] = list(names[f"{layout.list_prefix}_list"])
            self.predicates: list[str] = list(names[f"{layout.list_prefix}_rel"])
            self._class_of = {raw: name for raw, name in names[layout.map_key].items() if name in self.classes}

    def scans(self, split: str) -> list[str]:
        path = self.root / self._layout.folder / f"{'validation' if split == 'val' else split}_scans.txt"
        names = list(dict.fromkeys(line for _, line in content_lines(read_text(path))))
        if not names or any(Path(name).name != name or name == ".." for name in names):
            raise NopaError(f"{path} must list the names of folders in {self.root / 'data'}, one a line")
        return names

    def scan_path(self, scan: str) -> Path:
        return self.root / "data" / scan

    @cached_property
    def _labels(self) -> dict[str, dict[int, str]]:
        with _json(self.root / self._layout.objects) as record:
            return {
                scan["scan"]: {
                    int(item["id"]): self._class_of[item["label"]]
                    for item in scan["objects"]
                    if item["label"] in self._class_of
                }
                for scan in record["scans"]
            }

    @cached_property
    def _relations(self) -> dict[str, list[tuple[int, int, str]]]:
        folder = self.root / self._layout.folder
        found: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
        filtered = folder / "relationships20.json"
        with _json(filtered if filtered.exists() else folder / "relationships.json") as record:
            for scan in record["scans"]:
                found[scan["scan"]] += [
                    (int(s), int(o), p) for s, o, _, p in scan["relationships"] if p in self.predicates
                ]
        return found

    def _read_truth(self, scan: str) -> Truth:
        if scan not in self._labels:
            raise NopaError(f"{self.root / self._layout.objects} has no scan {scan}")
        labels, path = self._labels[scan], self.scan_path(scan) / "labels.instances.annotated.v2.ply"
        with blaming(f"cannot read x, y, z and objectId from {path}", OSError, ValueError, KeyError, PlyParseError):
            vertices = PlyData.read(path)["vertex"]
            points, ids = np.stack([vertices[axis] for axis in "xyz"], 1), vertices["objectId"].astype(np.int64)
        keep = np.isin(ids, list(labels))
        relations = [relation for relation in self._relations[scan] if labels.keys() >= set(relation[:2])]
        return Truth(labels, relations, points[keep], ids[keep])

    def oracle(self, split: str) -> dict[str, dict[int, SceneGraph2D]]:
        """The ground-truth 2D scene graphs by scan and frame number. Their boxes are already upright."""
        folder = self.root / self._layout.boxes
        with _json(folder / "rel.json") as record:
            predicates = record.get("rel_categories", self.predicates)
            edges = {
                key: [Relation2D(s, o, predicates[p], 1.0) for s, o, p in rows] for key, rows in record[split].items()
            }
        graphs: dict[str, dict[int, SceneGraph2D]] = defaultdict(dict)
        with _json(folder / f"{split}.json") as coco:
            names, boxes = {item["id"]: item["name"] for item in coco["categories"]}, defaultdict(list)
            for item in coco["annotations"]:
                x, y, width, height = item["bbox"]
                boxes[item["image_id"]].append((names[item["category_id"]], (x, y, x + width, y + height)))
            for image in coco["images"]:
                scan, _, number = Path(image["file_name"]).stem.rpartition("-")
                seen, relations = boxes[image["id"]], edges.get(str(image["id"]), [])
                graphs[scan][int(number)] = SceneGraph2D.of(
                    [label for label, _ in seen], [1.0] * len(seen), [box for _, box in seen], relations
                )
        return graphs
