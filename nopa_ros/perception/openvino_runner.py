"""A network exported to OpenVINO once for each input size, and cached."""

import hashlib
import logging
import os
import sys
import tempfile
import warnings
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from nopa_ros.core.errors import NopaError
from nopa_ros.perception.backends import Runner

# Importing OpenVINO would report usage to its makers. Without this module it uses its own stub, which sends nothing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

log = logging.getLogger("nopa")


def _fingerprint(model: nn.Module) -> str:
    """Changes with the weights, the architecture, and the libraries that do the export."""
    configs = [repr(module.config) for module in model.children() if hasattr(module, "config")]
    digest = hashlib.sha256(repr([model, configs, *map(version, ("openvino", "transformers", "torch"))]).encode())
    for tensor in model.state_dict().values():
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()[:20]


class OpenVinoRunner:
    def __init__(self, model: nn.Module, half: bool, fallback: Runner | None) -> None:
        """`fallback` runs a model that cannot be exported."""
        self._model, self._fallback, self._core = model, fallback, openvino.Core()
        native = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._precision = "bf16" if half and native else "f32"
        self._cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nopa"
        self._name = _fingerprint(model)
        self._requests: dict[torch.Size, Any] = {}
        self.description = f"cpu (OpenVINO, {self._precision})"

    def _export(self, pixels: Tensor) -> Any:
        folder = self._cache / f"{self._name}-{pixels.shape[3]}x{pixels.shape[2]}"
        with suppress(RuntimeError):
            return self._core.read_model(folder / "model.xml")
        log.info("exporting the detector for OpenVINO; this happens once, into %s", folder)
        with warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad():
            warnings.simplefilter("ignore")
            example = pixels.clone()
            traced = torch.jit.trace(self._model, example, check_trace=False)
            exported = openvino.convert_model(traced, example_input=example, input=list(example.shape))
        with suppress(OSError, RuntimeError):  # a cache that cannot be written costs only time
            self._cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._cache) as partial:
                openvino.save_model(exported, Path(partial) / "done" / "model.xml", compress_to_fp16=False)
                (Path(partial) / "done").rename(folder)
        return exported

    def _compile(self, pixels: Tensor) -> Any:
        hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": self._precision}
        hints |= {"INFERENCE_NUM_THREADS": str(torch.get_num_threads()), "ENABLE_CPU_PINNING": "NO"}
        try:
            return self._core.compile_model(self._export(pixels), "CPU", hints).create_infer_request()
        except Exception as error:  # tracing and conversion fail in ways of their own
            reason = f"OpenVINO cannot run this model ({str(error).strip()[:200]})"
            if self._fallback is None:
                raise NopaError(f"{reason}; set detector.backend to torch") from error
            log.warning("%s; using torch", reason)
            return None

    def __call__(self, pixels: Tensor) -> tuple[Tensor, ...]:
        if pixels.shape not in self._requests:
            self._requests[pixels.shape] = self._compile(pixels)
        if (request := self._requests[pixels.shape]) is None:
            assert self._fallback is not None
            return self._fallback(pixels)
        outputs = request.infer([pixels.numpy()], share_inputs=True, share_outputs=True)
        return tuple(torch.from_numpy(output) for output in outputs.to_tuple())
