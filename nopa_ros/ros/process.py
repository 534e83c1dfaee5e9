"""A node as a process: it starts with a clear message or not at all, and stops cleanly on a signal."""

import os
import signal
import sys
import threading
from contextlib import closing
from importlib import import_module
from typing import Any

from nopa_ros.checks import import_advice
from nopa_ros.core.activity import activity
from nopa_ros.core.errors import NopaError

SETUP_ERROR = 2  #: the exit code that tells the launch file not to respawn
GRACE_S = 3.0  #: how long a stop waits for a detector, which may be inside a long export
#: Goes before a command, which then gets SIGTERM when the process that started it ends, even by SIGKILL.
DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "TERM") if sys.platform == "linux" else ()
_IMPORTING = "importing the libraries"
#: Where each node's module is. Its class has the module's name in camel case.
_PACKAGES = {
    "sync_node": "nopa_ros.ros.sync",
    "detector_node": "nopa_ros.ros.detector",
    "fusion_node": "nopa_ros.ros.fusion",
    "all_nodes": "nopa_ros.ros",
    "player_node": "nopa_ros.ros.players",
    "replay_node": "nopa_ros.ros.players",
    "show_node": "nopa_ros.ros.offers",
}
#: The nodes that report on /diagnostics, by their process.
_REPORTING = {f"{name}_node": [name] for name in ("sync", "detector", "fusion")}
_REPORTING["all_nodes"] = ["sync", "detector", "fusion"]


def spin(executor: Any, stop: threading.Event) -> None:
    while not stop.is_set():
        executor.spin_once(timeout_sec=0.2)


def run_node(name: str) -> int:
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` asks to outlive the terminal.
        signals.append(signal.SIGHUP)
    for number in signals:  # while torch or a model loads, there is nothing to finish
        signal.signal(number, lambda *_: os._exit(0))
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        from nopa_ros.ros.starting import StandIn

        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        with closing(StandIn(_REPORTING.get(name, []))):
            rclpy.logging.get_logger(name).info(f"starting: {_IMPORTING}")
            with activity(_IMPORTING):
                module = import_module(f"{_PACKAGES[name]}.{name}")
            saved = _serve(getattr(module, name.title().replace("_", ""))(), signals)
    except (NopaError, ImportError) as error:
        print(f"{name}: error: {error if isinstance(error, NopaError) else import_advice(error)}", file=sys.stderr)
        return SETUP_ERROR
    rclpy.shutdown()
    return 0 if saved else 1


def _serve(node: Any, signals: list[signal.Signals]) -> bool:
    """Until one of the signals. False if something could not be kept."""
    from rclpy.executors import SingleThreadedExecutor

    def request_stop(*_: object) -> None:
        stop.set()
        if not node.has_state:
            deadline = threading.Timer(GRACE_S, os._exit, [0])
            deadline.daemon = True
            deadline.start()

    stop, executor, nodes = threading.Event(), SingleThreadedExecutor(), (node, *node.companions)
    for number in signals:
        signal.signal(number, request_stop)
    for each in nodes:
        executor.add_node(each)
    try:
        spin(executor, stop)
    finally:
        saved = node.close()
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        executor.shutdown()
        for each in nodes:
            each.destroy_node()
    return bool(saved)
