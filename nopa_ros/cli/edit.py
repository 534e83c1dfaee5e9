"""Delete, rename or merge a saved map's objects, erase their photos, or rename its rooms, in place and for good."""

import argparse
import re
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from nopa_ros.core.errors import NopaError, blaming
from nopa_ros.core.files import locked
from nopa_ros.storage.map_folder import SUFFIX

if TYPE_CHECKING:
    from nopa_ros.map.edits import Edit


def _ids(text: str) -> list[int]:
    words = re.split(r"[,\s]+", text.strip(" ,"))
    if not all(re.fullmatch(r"#?[0-9]{1,18}", word) for word in words):
        raise argparse.ArgumentTypeError(f"expected ids, such as 7 or 7,12; got {text!r}")
    return [int(word.lstrip("#")) for word in words]


def _naming(text: str) -> tuple[list[int], str]:
    ids, equals, label = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected ID=LABEL, such as '7=coffee table'; got {text!r}")
    return _ids(ids), label


def _labels(namings: list[tuple[list[int], str]], what: str) -> dict[int, str]:
    labels: dict[int, str] = {}
    for ids, label in namings:
        for key in ids:
            if labels.setdefault(key, label) != label:
                raise NopaError(f"{what} {key} is given two labels, {labels[key]!r} and {label!r}")
    return labels


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("map", type=Path, help="a saved .nopa map")
    for name, kind, value, text in (
        ("delete", _ids, "ID", "hide an object for good"),
        ("rename", _naming, "ID=LABEL", "give it a label that votes do not change"),
        ("merge", _ids, "ID,ID", "make one object of several; the first id stays"),
        ("restore", _ids, "ID", "bring a deleted object back"),
        ("erase-photo", _ids, "ID", "remove an object's photo from the file, and take no other"),
        ("rename-room", _naming, "ID=LABEL", "give a room a label that its objects do not change"),
    ):
        parser.add_argument(f"--{name}", type=kind, action="append", default=[], metavar=value, help=text)


def _edit_file(path: Path, edit: "Edit") -> str:
    from nopa_ros.cli.graph_link import linked_graph, save_with_link, update_graphs
    from nopa_ros.mapper import Mapper
    from nopa_ros.storage.map_saver import MapSaver

    saver, mapper, graph_path = MapSaver(path), Mapper.load(path), linked_graph(path)
    mapper.graph()  # The rooms get the ids that a query of this file shows.
    mapper.edit(**vars(edit))
    graph = mapper.graph()
    if not saver.owns(path):
        raise NopaError(f"another program has just saved {path}, so the edit was not made; try again")
    save_with_link(saver, mapper, path, graph_path)
    message = f"{edit.summary()}; wrote {path}"
    with blaming(f"{message}, but not its graph", NopaError):
        return f"{message}\nwrote {graph_path}" if update_graphs(graph, graph_path, path.resolve().parent) else message


def edit_map(path: Path, edit: "Edit") -> str:
    """Says what was done. A running node that saves to this file makes the edit itself, and so keeps it."""
    from nopa_ros.storage.edit_inbox import is_kept_by_node, send_to_node

    if path.suffix != SUFFIX:
        raise NopaError(f"{path} is not a saved map; `nopa run --save-map FILE.nopa` makes one")
    if not path.is_file():
        raise NopaError(f"there is no map {path}")
    with locked(path, wait=False) as held:
        if not held:
            raise NopaError(f"another command is changing {path}; wait for it to end")
        return send_to_node(path, edit) if is_kept_by_node(path) else _edit_file(path, edit)


def main(args: argparse.Namespace) -> None:
    if not (args.delete or args.rename or args.merge or args.restore or args.erase_photo or args.rename_room):
        raise NopaError(
            "say what to change, with --delete, --rename, --merge, --restore, --erase-photo or --rename-room"
        )
    from nopa_ros.map.edits import Edit

    delete, restore, erase = (list(chain(*lists)) for lists in (args.delete, args.restore, args.erase_photo))
    edit = Edit(delete, _labels(args.rename, "object"), args.merge, restore, _labels(args.rename_room, "room"), erase)
    print(edit_map(args.map, edit))
