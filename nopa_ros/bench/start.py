"""From the launch of the default pipeline to its first object, and its peak memory: the first time, and later."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time

import numpy as np

from nopa_ros.bench.common import Figures, titled
from nopa_ros.bench.models import with_random_models
from nopa_ros.config import Config
from nopa_ros.simulation.sensor import lens, walk

_MOST_FRAMES = 40  # The first object comes long before.

# Random weights find no real objects, so fusion is given the simulator's detections.
# The peak is read from /proc, since the one that `getrusage` gives is inherited from the process that starts this one.
_PROGRAM = """
import json, pickle, re, sys, time
from pathlib import Path
from nopa_ros import Mapper, Picture, load_config, load_detector
from nopa_ros.perception.loading import load_second_look
from nopa_ros.warm_up import warm_up_aside
marks = {"importing": time.time()}
config, samples = load_config(json.loads(sys.argv[1])), pickle.load(sys.stdin.buffer)
warm_up_aside(config)
marks["loading fusion"] = time.time()
detector = load_detector(config)
second_look, mapper = load_second_look(config, detector), Mapper(config)
marks["loading the models and the names"] = time.time()
for frame, detections in samples:
    detector.detect(Picture(frame.color, frame.stamp_ns, frame.index), config.detector)
    marks.setdefault("the first picture, with any export", time.time())
    mapper.add(frame, detections)
    marks.setdefault("the first fusion, with any wait for the compiler", time.time())
    if mapper.graph().objects:
        break
marks["the frames up to an object"] = time.time()
second_look.prepare()
status = Path("/proc/self/status")
peak_kb = int(re.findall(r"VmHWM:\\s*(\\d+)", status.read_text())[0]) if status.exists() else 0
print(json.dumps([marks, time.time(), peak_kb]))
"""


def _start(config: Config, cache: str, samples: bytes) -> Figures:
    settings = {
        "device": config.device,
        "model": config.model,
        "look.embedder": config.look.embedder,
        "effort": config.effort,
    }
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
    command, launched = [sys.executable, "-c", _PROGRAM, json.dumps(settings)], time.time()
    marks, ended, peak_kb = json.loads(subprocess.check_output(command, input=samples, env=environment))
    times = [launched, *marks.values()]
    stages = dict(zip(marks, np.diff(times).tolist(), strict=True))
    return {
        "to the first object, s": sum(stages.values()),
        **{f"of which {name}, s": seconds for name, seconds in stages.items()},
        "then readying the second look, s": ended - times[-1],
        "peak memory, MB": peak_kb / 1024,
    }


def measure(config: Config, full: bool) -> Figures:
    # The frames are small, so that the memory is the pipeline's.
    samples = pickle.dumps(walk(seed=0, frames=160, camera=lens(160, 120))[:_MOST_FRAMES])
    config = with_random_models(config)
    with tempfile.TemporaryDirectory() as cache:
        return titled("cold", _start(config, cache, samples)) | titled("warm", _start(config, cache, samples))
