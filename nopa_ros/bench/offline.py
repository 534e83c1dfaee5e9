"""A run on recorded detections against only decoding its input, and how quickly the command starts."""

import subprocess
import sys
import tempfile
from pathlib import Path

from nopa_ros.bench.common import Figures, milliseconds
from nopa_ros.config import Config
from nopa_ros.core.device import one_thread
from nopa_ros.pipeline import Pipeline
from nopa_ros.simulation.export import write_dataset
from nopa_ros.simulation.sensor import lens
from nopa_ros.sources.bags.bag_writer import write_bag
from nopa_ros.sources.inputs import open_source


def _times(path: Path, config: Config, repeats: int) -> tuple[float, float]:
    """Milliseconds a frame to decode, and to run. Opening the input and readying the stages are start-up."""
    decode, run = [], []
    for _ in range(repeats):
        source, pipeline = open_source(path, config), Pipeline(open_source(path, config), config)
        pipeline.mapper.warm_up()
        decode.append(milliseconds(lambda frames: sum(1 for _ in frames), [(source.frames(),)])[0])
        run.append(milliseconds(lambda p: (sum(1 for _ in p.steps()), p.graph()), [(pipeline,)])[0])
    return min(decode) / source.length, min(run) / source.length


def measure(config: Config, full: bool) -> Figures:
    figures = Figures()
    with tempfile.TemporaryDirectory() as folder, one_thread():
        (scan,) = write_dataset(Path(folder) / "rooms", [0], 320 if full else 120, lens(640, 480))
        source = open_source(scan, config)
        write_bag(bag := Path(folder) / "bag", source, source.frames())
        config = config.changed({"detections": str(scan / "detections.noisy.jsonl")})
        for name, path in (("scan", scan), ("bag", bag)):
            decode, run = _times(path, config, 5 if full else 2)
            figures |= {f"{name}: decoding, ms a frame": decode, f"{name}: the run over that": run / decode}
    command = [sys.executable, "-m", "nopa_ros", "--help"]
    figures["nopa --help, ms"] = float(
        milliseconds(lambda: subprocess.run(command, capture_output=True), [()] * 3).min()
    )
    return figures
