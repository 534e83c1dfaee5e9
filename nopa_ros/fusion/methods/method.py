"""The one protocol that every fusion method follows."""

from typing import Any, Protocol

from nopa_ros.config import Config
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.graph.snapshot import Snapshot


class Method(Protocol):
    device: str

    def configure(self, config: Config) -> None:
        """Take new values of the settings that may change on the way."""

    def update(self, frame: Frame, graph: SceneGraph2D) -> None:
        """Fuse one frame. After a FrameError the map is as it was."""

    def snapshot(self) -> Snapshot: ...

    def stats(self) -> dict[str, Any]: ...
