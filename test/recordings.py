"""Frames written as the inputs that users have."""

import cv2
import numpy as np
from rig import write_bag

from nopa_ros.sources import playback


class Driver:
    def __init__(self, frames):
        self._frames = {frame.stamp_ns: frame for frame in frames}

    def messages(self, make, stamp_ns):
        return playback.driver_messages(make, frame := self._frames[stamp_ns], "map", first=not frame.index)


def as_bag(folder, frames):
    return write_bag(folder / "bag", [Driver(frames)], len(frames))


def as_folder(folder, frames):
    for frame in frames:
        for part in ("color", "depth", "pose"):
            (folder / part).mkdir(exist_ok=True)
        cv2.imwrite(str(folder / f"color/{frame.index}.bmp"), frame.color)
        np.save(folder / f"depth/{frame.index}.npy", frame.depth_m)
        np.savetxt(folder / f"pose/{frame.index}.txt", frame.world_T_camera)
    np.savetxt(folder / "intrinsics.txt", frames[0].camera.matrix)
    return folder
