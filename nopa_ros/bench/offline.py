"""A run on recorded detections against only decoding its input."""

import tempfile
from functools import partial
from pathlib import Path

from nopa_ros.bench.common import Figures, against_decoding, run_stats, titled
from nopa_ros.config import Config
from nopa_ros.core.device import one_thread
from nopa_ros.perception.loading import load_detector
from nopa_ros.simulation.export import write_dataset
from nopa_ros.simulation.sensor import lens
from nopa_ros.sources.bags.bag_writer import write_bag
from nopa_ros.sources.inputs import open_source


@one_thread()
def measure(config: Config, full: bool) -> Figures:
    figures = Figures()
    with tempfile.TemporaryDirectory() as folder:
        (scan,) = write_dataset(Path(folder) / "rooms", [0], 320 if full else 120, lens(640, 480))
        source = open_source(scan, config)
        write_bag(bag := Path(folder) / "bag", source, source.frames())
        config = config.changed({"detections": str(scan / "detections.noisy.jsonl")})
        for name, path in (("scan", scan), ("bag", bag)):
            run = partial(run_stats, path, config, load_detector(config))
            figures |= titled(name, against_decoding(path, config, run, 5 if full else 3))
    return figures
