"""A network exported to OpenVINO once for each input size, and cached."""

import gc
import io
import logging
import platform
import sys
import warnings
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nopa_ros.config import DetectorConfig
from nopa_ros.core.activity import activity
from nopa_ros.core.cache import cache_folder, cache_move, cache_read, cache_write, is_intact
from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import partial_beside
from nopa_ros.perception.runtime.backends import in_torch
from nopa_ros.perception.runtime.cache import cache_key, fingerprint
from nopa_ros.perception.runtime.int8 import quantise
from nopa_ros.perception.runtime.openvino_api import openvino
from nopa_ros.perception.runtime.recipe import Recipe

log = logging.getLogger("nopa")

_EXPORT_FILES = ("model.bin", "model.xml")


def fastest_precision(machine: str, capabilities: Collection[str], is_robust: bool) -> str:
    """`is_robust` says that the network bears 8 bits and the narrow range of float16."""
    if machine.lower() in ("aarch64", "arm64"):  # There, OpenVINO only simulates 8 bits.
        return "f16" if is_robust and "FP16" in capabilities else "f32"
    if "BF16" in capabilities:  # Unlike 8 bits, this speeds up attention too.
        return "bf16"
    return "int8" if is_robust else "f32"


class OpenVinoRunner:
    def __init__(self, recipe: Recipe, config: DetectorConfig) -> None:
        """Torch runs what cannot be exported, unless the settings ask for OpenVINO by name."""
        self._recipe, self._may_use_torch, self._core = recipe, config.backend != "openvino", openvino.Core()
        capabilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        fastest = fastest_precision(platform.machine(), capabilities, recipe.sample is not None)
        precision = "f32" if config.half_precision == "off" else fastest
        self._int8 = precision == "int8"
        torch = sys.modules.get("torch")
        self._hints = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32" if self._int8 else precision,
            "INFERENCE_NUM_THREADS": str(torch.get_num_threads() if torch else 0),  # 0 is one for each core.
            "ENABLE_CPU_PINNING": "NO",  # A pinned thread could not leave a core that another program fills.
        }
        self._key = cache_key(recipe.key or fingerprint(recipe.build()), openvino.get_version(), self._int8)
        self._cpu_key = cache_key(self._core.get_property("CPU", "FULL_DEVICE_NAME"), sorted(capabilities))
        self._requests: dict[str, Any] = {}
        self._in_torch: Any = None
        self.description = f"cpu (OpenVINO, {precision})"

    def _convert(self, batch: np.ndarray) -> Any:
        import torch

        any_shape = self._recipe.any_shape
        example, shape = (batch, batch.shape) if any_shape is None else (any_shape, [-1] * any_shape.ndim)
        with torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            traced = torch.jit.trace(self._recipe.build().eval(), inputs := (torch.tensor(example),), check_trace=False)
            level, handlers = logging.root.level, logging.root.handlers.copy()
            try:
                return openvino.convert_model(traced, example_input=inputs, input=[list(shape)])
            finally:  # A conversion that fails leaves the whole program's logging silent.
                logging.root.setLevel(level)
                logging.root.handlers = handlers

    def _export(self, batch: np.ndarray, folder: Path) -> Any:
        model = self._convert(batch)
        if self._int8 and self._recipe.sample:
            quantise(model, self._recipe.sample(batch.shape), self._compile)
        # A cache that cannot be written costs only time.
        with suppress(OSError, RuntimeError), partial_beside(folder, folder=True) as unfinished:
            openvino.save_model(model, unfinished / "model.xml", compress_to_fp16=False)
            folder.mkdir(exist_ok=True)
            for name in _EXPORT_FILES:
                cache_move(unfinished / name, folder / name)
            return self._core.read_model(folder / "model.xml")  # Unlike `model`, it holds none of torch's weights.
        return model

    def _compile(self, model: Any) -> Any:
        return self._core.compile_model(model, "CPU", self._hints)

    def _load(self, batch: np.ndarray, folder: Path) -> Any:
        """The compiled model, from the furthest stage that is cached."""
        for_this_cpu = folder / f"{self._cpu_key}.blob"
        if blob := cache_read(for_this_cpu):
            with suppress(RuntimeError):  # OpenVINO may refuse one that was compiled under other hints.
                return self._core.import_model(io.BytesIO(blob), "CPU", self._hints)
        if all(is_intact(folder / name) for name in _EXPORT_FILES):
            model = self._core.read_model(folder / "model.xml")
        else:
            with activity("exporting a network for OpenVINO", folder):
                model = self._export(batch, folder)
            gc.collect()  # Tracing leaves torch's weights in reference cycles.
        compiled = self._compile(model)
        if self._int8:  # Only 8 bits take seconds to compile. OpenVINO's own cache is not written atomically.
            cache_write(for_this_cpu, compiled.export_model().getvalue())
        return compiled

    def _prepare(self, batch: np.ndarray, size: str) -> Any:
        """An inference request, or None if torch must do the work."""
        try:
            return self._load(batch, cache_folder() / f"{self._key}-{size}").create_infer_request()
        except NopaError:
            raise
        except Exception as error:  # Tracing and conversion fail in ways of their own.
            reason = f"OpenVINO cannot run this model ({str(error).strip()[:200]})"
            if not self._may_use_torch:
                raise NopaError(f"{reason}; set detector.backend to torch") from error
            log.warning("%s; using torch", reason)
        self._in_torch = self._in_torch or in_torch(self._recipe)
        return None

    def __call__(self, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        size = "x".join(map(str, batch.shape)) if self._recipe.any_shape is None else "any"
        if size not in self._requests:
            self._requests[size] = self._prepare(batch, size)
        if (request := self._requests[size]) is None:
            return self._in_torch(batch)
        return request.infer([batch], share_inputs=True, share_outputs=True).to_tuple()
