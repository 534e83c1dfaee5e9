"""The three nodes in one process, which spares each frame the trips between processes."""

import os
import threading

import torch
from rclpy.executors import SingleThreadedExecutor

from nopa_ros.ros.detector.detector_node import DetectorNode
from nopa_ros.ros.fusion.fusion_node import FusionNode
from nopa_ros.ros.process import GRACE_S, spin
from nopa_ros.ros.sync.sync_node import SyncNode
from nopa_ros.warm_up import warm_up_aside


class AllNodes(FusionNode):
    """The detector has a thread of its own, so that the camera, TF and the services are served while it works."""

    def __init__(self) -> None:
        detector, cores = DetectorNode(warm_up_aside), torch.get_num_threads()
        self.companions = (SyncNode(),)
        super().__init__()
        self._ending, self._fault = threading.Event(), list[Exception]()
        self._detecting = threading.Thread(target=self._run_detector, args=(detector, cores), daemon=True)
        self._detecting.start()
        self.every(0.5, self._raise_fault)

    def _run_detector(self, detector: DetectorNode, cores: int) -> None:
        torch.set_num_threads(cores)  # for this thread; fusion keeps to one
        executor = SingleThreadedExecutor()
        executor.add_node(detector)
        try:
            spin(executor, self._ending)
        except Exception as error:
            self._fault.append(error)
        executor.shutdown()
        detector.destroy_node()

    def _raise_fault(self) -> None:
        if self._fault:
            raise self._fault[0]

    def close(self) -> bool:
        self._ending.set()
        saved = super().close()
        self._detecting.join(GRACE_S)
        if self._detecting.is_alive():
            os._exit(int(not saved))
        return saved
