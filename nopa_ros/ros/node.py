"""What the nodes share: settings as ROS parameters, timers that run without /clock, and the names between them."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile

from nopa_ros.config import DEFAULT_WORLD_FRAME, LIVE_SETTINGS, SETTINGS, Config, load_config
from nopa_ros.core.errors import NopaError
from nopa_ros.core.printing import log_to
from nopa_ros.core.vocabulary import is_vocabulary_file, load_vocabulary
from nopa_ros.ros.starting import NAMESPACE

IMAGE, FRAME, GRAPH_2D, DONE = "image", "frame", "scene_graph_2d", "frame_done"
PASSED_OVER, WAKE = "passed_over", "wake"
WANTED = "wanted"
GRAPH, CHANGES = "scene_graph", "scene_graph_changes"
BACKLOG = "backlog"  #: under a sync node's name: how many frames it holds; published only while it is ready for more
HOP = QoSProfile(depth=8)  #: between the nodes: room for a frame from each of several cameras
EVERY_ONE = QoSProfile(depth=1000)  #: for small messages that are counted
_RESTING_PERIOD_S = 1.0
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
KEPT_CHANGES = QoSProfile(depth=256, durability=DurabilityPolicy.TRANSIENT_LOCAL)  #: for late subscribers
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")
# Every node takes these, as nodes in one process get the same ones.
_NOT_SETTINGS = {"params_file": "", "run_name": "", "view_frame": ""}


class _RosLog(logging.Handler):
    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each line of source.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))


class NopaNode(Node):
    uses: ClassVar[tuple[str, ...]] = ()  #: prefixes of the settings that this node offers as parameters
    has_state: ClassVar[bool] = False  #: whether `close` must run to its end
    companions: tuple[Node, ...] = ()  #: other nodes that run in its thread

    def __init__(self, name: str, own: Mapping[str, str] | None = None, config: Config | None = None) -> None:
        """`own` names text parameters that are not settings, with their defaults; they end up in `self.own`."""
        super().__init__(name, namespace=NAMESPACE, automatically_declare_parameters_from_overrides=True)
        given = {key: p.value for key, p in self.get_parameters_by_prefix("").items() if not key.startswith(_ROS_OWN)}
        for key in given:
            self.undeclare_parameter(key)
        self.own = {key: str(given.pop(key, default)) for key, default in {**_NOT_SETTINGS, **(own or {})}.items()}
        self.config = config or load_config(given, self.own["params_file"])
        self._names_at_launch = self.config.detector.names
        self.world_frame = self.config.world_frame or DEFAULT_WORLD_FRAME
        for key, value in self.config.flat().items():
            if key.startswith(self.uses):
                # Dynamic typing lets 5 stand for 5.0.
                about = ParameterDescriptor(description=SETTINGS[key].description, dynamic_typing=True)
                value = ",".join(map(str, value)) if isinstance(value, tuple) else value
                self.declare_parameter(key, value, about, ignore_override=True)
        self.add_on_set_parameters_callback(self._set_parameters)
        if config is None:
            log_to(_RosLog(self.get_logger()))
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._periods_s: dict[Any, float] = {}  # by timer
        self._resting_timers: list[Any] = []
        self.is_resting = False

    def _set_parameters(self, parameters: list[Any]) -> Any:
        changes = {p.name: p.value for p in parameters if not p.name.startswith(_ROS_OWN)}
        try:
            if fixed := sorted(changes.keys() - LIVE_SETTINGS):
                raise NopaError(f"{fixed[0]} cannot change while the node runs; set it at launch")
            config = self.config.changed(changes)
            if "detector.names" in changes:
                self._check_names(config.detector.names)
        except NopaError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.config = config
        self.reconfigured()
        return SetParametersResult(successful=True)

    def _check_names(self, names: tuple[str, ...]) -> None:
        """Any peer can set them, so they may name no file that the launch did not."""
        for name in names:
            if is_vocabulary_file(name) and name not in self._names_at_launch:
                raise NopaError(f"{name[:100]!r} is a file, which only the launch can name; list the names themselves")
        load_vocabulary(names)

    def input_qos(self, depth: int, **policies: Any) -> QoSProfile:
        """A queue of `depth` messages, or of all of them where no frame may be dropped."""
        history = HistoryPolicy.KEEP_LAST if self.config.live.drop_frames else HistoryPolicy.KEEP_ALL
        return QoSProfile(history=history, depth=depth, **policies)

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """A timer that slows down while the node rests."""
        self._periods_s[self.create_timer(period_s, callback, clock=self._steady)] = period_s

    def while_resting(self, period_s: float, callback: Callable[[], None]) -> None:
        self._resting_timers.append(self.create_timer(period_s, callback, clock=self._steady))
        self._resting_timers[-1].cancel()

    def set_resting(self, resting: bool) -> None:
        """Each wake-up costs rclpy most of a millisecond, so at rest the quick timers fire seldom, and together."""
        if resting != self.is_resting:
            self.is_resting = resting
            for timer, period_s in self._periods_s.items():
                if period_s < _RESTING_PERIOD_S:
                    timer.timer_period_ns = round(1e9 * (_RESTING_PERIOD_S if resting else period_s))
                    timer.reset()
            for timer in self._resting_timers:
                (timer.reset if resting else timer.cancel)()

    def reconfigured(self) -> None:
        """Called after `self.config` has changed."""

    def close(self) -> bool:
        """Called before the process exits. False if something could not be kept."""
        return True
