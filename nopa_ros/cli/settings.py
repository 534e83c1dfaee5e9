"""List every setting with its default."""

import argparse
import json
import textwrap
from typing import Any, get_args

_TABLE_HEAD = """# Settings

Written by `nopa settings --markdown`. Give a setting as `--set NAME=VALUE`, as the launch argument
`NAME:=VALUE`, or in a YAML file (`--config`, `params_file:=`) like [config/nopa.yaml](../config/nopa.yaml). These
override the file, which overrides the preset. `ros2 param set` changes the live ones on the node that lists them.

| Setting | Default | Allowed | Live | Meaning |
|---|---|---|---|---|"""
_FILE_HEAD = """# Written by `nopa settings`. Uncomment what you change, and pass the file as params_file:= or --config.
/**:
  ros__parameters:
    preset: default"""


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--markdown", action="store_true", help="as a table, in place of a ROS parameter file")


def _allowed(info: Any) -> str:
    bounds = [getattr(rule, name) for rule in info.metadata for name in ("ge", "le") if hasattr(rule, name)]
    if bounds:
        return "{:g} to {:g}".format(*bounds)
    return ", ".join(choice for choice in get_args(info.annotation) if isinstance(choice, str))


def render(markdown: bool) -> str:
    from nopa_ros.config import LIVE_SETTINGS, SETTINGS

    lines = [_TABLE_HEAD if markdown else _FILE_HEAD]
    for name, info in SETTINGS.items():
        default = json.dumps(",".join(info.default) if isinstance(info.default, tuple) else info.default)
        if markdown:
            live = "yes" if name in LIVE_SETTINGS else ""
            lines.append(
                f"| `{name}` | `{default.replace(',', ', ')}` | {_allowed(info)} | {live} | {info.description} |"
            )
        else:
            text = f"{info.description} [{_allowed(info)}]".removesuffix(" []")
            lines += textwrap.wrap(text, 118, initial_indent="    ## ", subsequent_indent="    ## ")
            lines += [f"    # {name}: {default}"] if name != "preset" else []
    return "\n".join(lines) + "\n"


def main(args: argparse.Namespace) -> None:
    print(render(args.markdown), end="")
