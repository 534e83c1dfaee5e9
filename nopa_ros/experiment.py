"""A whole split run scan by scan, in local processes or on a Ray cluster, so that it can stop and resume."""

import hashlib
import io
import json
import logging
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch

from nopa_ros.config import Config
from nopa_ros.core.cache import cache_write, is_intact
from nopa_ros.core.errors import NopaError, blaming
from nopa_ros.core.files import read_text, write_file
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.weights import weights_of_setting
from nopa_ros.evaluation.dataset import Dataset
from nopa_ros.perception.detector import Detector
from nopa_ros.perception.detectors.recorded import RecordedDetector
from nopa_ros.perception.effort import is_high_effort
from nopa_ros.perception.loading import is_open_model, load_detector
from nopa_ros.pipeline import Pipeline
from nopa_ros.sources.folders.scan import ScanSource
from nopa_ros.sources.inputs import open_source
from nopa_ros.storage.graph_file import graph_bytes

Outcome = bytes | str  #: a graph file's content, or why there is none
_load_model = lru_cache(maxsize=1)(load_detector)


@dataclass(frozen=True)
class Task:
    scan: Path
    output: Path
    config: Config
    cache: Path
    oracle: dict[int, SceneGraph2D] | None  #: by frame number


def _cache_file(task: Task) -> Path:
    """Named for everything that the model's output depends on."""
    config, model = task.config, Path(task.config.model).expanduser()
    files = [
        (f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in sorted([model, *model.rglob("*")]) if f.is_file()
    ]
    detector = config.detector.model_dump(exclude={"allow", "ignore"}) | {"names": config.detector.vocabulary.terms}
    selection = config.selects_frames and (config.fusion.min_sightings, config.fusion.moving_timeout_s)
    frames = config.camera, selection, config.up_axis, task.scan.parent.resolve()
    key = repr([config.model, files, is_high_effort(config), detector, *frames])
    return task.cache / hashlib.sha256(key.encode()).hexdigest()[:12] / f"{task.scan.name}.jsonl"


def run_scan(task: Task) -> Outcome:
    """Runs in a worker. Needs the data set and the cache there, but leaves the writing of the graph to the caller."""
    try:
        source, record = open_source(task.scan, task.config), None
        detector: Detector
        if task.oracle is not None and isinstance(source, ScanSource):
            numbers = (int(stem.removeprefix("frame-")) for stem in source.stems)
            detector = RecordedDetector(
                {i: task.oracle[n] for i, n in enumerate(numbers) if n in task.oracle}, "oracle"
            )
        elif task.config.detections:
            detector = RecordedDetector.from_file(task.scan / task.config.detections)
        elif is_intact(cached := _cache_file(task)):
            detector = RecordedDetector.from_file(cached)
        else:
            model_settings = task.config.model_dump(include={"model", "device", "effort", "detector"})
            detector, record = _load_model(Config(**model_settings)), io.BytesIO()
        config, has_model = task.config, task.oracle is None and not task.config.detections
        if has_model and config.look.enabled == "auto" and is_open_model(config.model):
            config = config.changed({"look.enabled": "on"})  # A run from the cache must give the same graph.
        pipeline = Pipeline(source, config, detector)
        if record:
            record.writelines(pipeline.recorded(pipeline.steps(), with_looks=False))
        else:
            for _ in pipeline.steps():
                pass
        graph = pipeline.graph()
        if record:
            cache_write(cached, record.getvalue())
        return graph_bytes(graph)
    except Exception as error:  # one bad scan must not end the split
        return str(error) if isinstance(error, NopaError) else f"{type(error).__name__}: {error}"


def plan(dataset: Dataset, split: str, folder: Path, config: Config, cache: Path, oracle: bool) -> list[Task]:
    """The scans that `folder` still lacks. Refuses to mix graphs that were made with different settings."""
    config = config.for_dataset(dataset.name)
    settings = config.flat() | {"dataset": str(dataset.root.resolve()), "oracle": oracle}
    settings["weights"] = weights_of_setting(config.weights).model_dump()  # A new fit may have the old one's name.
    settings = json.loads(json.dumps({name: value for name, value in settings.items() if name != "device"}))
    scans, record = dataset.scans(split), folder / "settings.json"
    if any((folder / f"{scan}.json").exists() for scan in scans):
        earlier = {}
        with suppress(ValueError, TypeError):
            earlier = dict(json.loads(read_text(record))) if record.exists() else {}
        if changed := [name for name in settings if earlier.get(name) != settings[name]]:
            raise NopaError(f"{folder} holds graphs made with another {', '.join(changed[:3])}; choose a new folder")
    truth_2d = dataset.oracle(split) if oracle else dict.fromkeys(scans)
    write_file(record, json.dumps(settings, indent=1))
    return [
        Task(dataset.scan_path(scan).absolute(), output, config, cache.absolute(), truth_2d[scan])
        for scan in scans
        if not (output := folder / f"{scan}.json").exists()
    ]


def _start_worker(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and quietly
    torch.set_num_threads(threads)
    logging.getLogger("nopa").setLevel(logging.ERROR)


def run_locally(tasks: Sequence[Task], jobs: int) -> Iterator[tuple[Task, Outcome]]:
    """A worker that dies takes the pool with it, so the scans that it may have held are then run one by one."""
    waiting, suspects = list(tasks), 0
    while waiting:
        batch, workers = (waiting[:1], 1) if suspects else (list(waiting), min(jobs, len(waiting)))
        threads = max(1, (os.cpu_count() or 1) // workers)
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (threads,))
        try:
            futures = {pool.submit(run_scan, task): task for task in batch}
            for future in as_completed(futures):
                outcome, task = future.result(), futures.pop(future)
                waiting = [other for other in waiting if other is not task]
                yield task, outcome
        except BrokenProcessPool:
            if not suspects:
                suspects = jobs + 1
            else:
                yield waiting.pop(0), "its worker died, perhaps out of memory"
        finally:
            pool.shutdown(cancel_futures=True)
        suspects = max(0, suspects - 1)


def run_on_ray(tasks: Sequence[Task], address: str) -> Iterator[tuple[Task, Outcome]]:
    """On a cluster that is already running."""
    if address == "local":
        raise NopaError("--ray takes the address of a running cluster; for this machine alone, use --jobs")
    try:
        import ray
    except ImportError as error:
        raise NopaError("--ray needs Ray: install this package with its `ray` extra") from error
    with blaming(f"cannot reach a Ray cluster at {address}", ConnectionError, ValueError):
        ray.init(address, logging_level=logging.ERROR)
    try:
        has_gpus = ray.cluster_resources().get("GPU", 0) > 0
        remote = ray.remote(run_scan)
        running = {remote.options(num_gpus=0.25 * (has_gpus and t.config.device != "cpu")).remote(t): t for t in tasks}
        while running:
            (done,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(done)
            except ray.exceptions.RayError as error:
                outcome = f"its worker failed: {error}"
            yield running.pop(done), outcome
    finally:
        ray.shutdown()
