"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nopa_ros.config import Config

#: Settings that have an option of their own, and what to call the value.
_SHORTCUTS = {"preset": "default|paper|gaussian", "model": "ID_OR_FOLDER", "detections": "FILE.jsonl"}
_SHORTCUTS |= {"device": "auto|cpu|cuda", "seed": "N", "every": "N"}
_SETTING_OF = {"every": "camera.every"}  #: where the option's name is not the setting's


def count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise argparse.ArgumentTypeError(f"expected a whole number of 1 or more, got {text!r}")
    return int(text)


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected key=value, got {text!r}")
    return name.strip().removesuffix(":"), value.strip()


def add_settings(parser: argparse.ArgumentParser, *shortcuts: str) -> None:
    """All the shortcuts, unless some are named."""
    group = parser.add_argument_group("settings (`nopa settings` explains each)")
    for name in filter(None, shortcuts or _SHORTCUTS):
        group.add_argument(f"--{name}", metavar=_SHORTCUTS[name], help=_SETTING_OF.get(name))
    group.add_argument("--config", type=Path, metavar="FILE.yaml", help="settings in YAML, or a ROS parameter file")
    group.add_argument("--set", type=assignment, action="append", default=[], metavar="KEY=VALUE", help="one setting")


def read_config(args: argparse.Namespace, extra: dict[str, Any] | None = None) -> "Config":
    from nopa_ros.config import load_config

    shortcuts = {
        _SETTING_OF.get(name, name): value for name in _SHORTCUTS if (value := vars(args).get(name)) is not None
    }
    return load_config(dict(args.set) | shortcuts | (extra or {}), args.config)


def embedder_of(args: argparse.Namespace) -> str:
    """Empty if no settings are given, since reading them would slow down every plain question."""
    return read_config(args).look.embedder if args.config or args.set else ""


def files_in_settings(args: argparse.Namespace, config: "Config") -> list[Path]:
    """The files and folders that the settings come from or name, which no output may replace."""
    from huggingface_hub.constants import HF_HUB_CACHE

    from nopa_ros.config import BUILT_IN_EMBEDDERS
    from nopa_ros.core.vocabulary import is_vocabulary_file

    model = Path(config.model).expanduser()
    embedders = config.look.embedder, *BUILT_IN_EMBEDDERS
    models = [name for name in (config.model, *embedders, config.look.segmenter) if name]
    paths = [
        args.config,
        config.detections,
        config.weights,
        *filter(is_vocabulary_file, config.detector.names),
        *models,
    ]
    paths += [Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")])) for name in models]
    paths += [model.absolute().parent.parent / "config.json"] if model.suffix == ".ckpt" else []
    return [Path(path).expanduser() for path in paths if path]


def add_graph(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", type=Path, help="a graph.json, or a saved .nopa map")
