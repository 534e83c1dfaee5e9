"""The one folder that a node saves maps in. Names may come from any peer on the network.

The launch file uses this under the system's Python, so it imports no pip dependency.
"""

import os
import re
import secrets
import time
from pathlib import Path

from nopa_ros.core.errors import NopaError

LATEST, SUFFIX = "latest", ".nopa"
_REFUSED = "refused"


def new_run_name(kind: str = "run") -> str:
    return f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def refused_beside(path: Path) -> Path:
    """A new name for work that does not fit the map at `path`."""
    return path.with_name(f"{path.stem}.{new_run_name(_REFUSED)}{SUFFIX}")


class MapFolder:
    def __init__(self, setting: str) -> None:
        self.path = Path(setting or Path(os.environ.get("ROS_HOME") or "~/.ros") / "nopa").expanduser().resolve()

    def file(self, name: str) -> Path:
        if not re.fullmatch(r"\w[\w .-]{0,99}", name, re.ASCII):
            raise NopaError(
                f"a map's name is up to 100 letters, digits, spaces, `_`, `-` and `.`, with no path: {name[:100]!r}"
            )
        path = self.path / (name.removesuffix(SUFFIX) + SUFFIX)
        if path.resolve().parent != self.path:
            raise NopaError(f"{path.name} is a link that leads out of {self.path}")
        return path

    def existing(self, name: str) -> Path:
        """`latest` is the map that was saved last, other than work that was refused."""
        maps = sorted(
            (path for path in self.path.glob(f"*{SUFFIX}") if path.is_file()), key=lambda path: -path.stat().st_mtime_ns
        )
        latest = next((path.name for path in maps if f".{_REFUSED}-" not in path.name), name)
        if not (path := self.file(latest if name == LATEST else name)).is_file():
            known = ", ".join(path.stem for path in maps[:10]) or "none"
            raise NopaError(f"there is no map {name!r} in {self.path}; the newest are: {known}")
        return path
