"""OpenVINO, imported so that it reports nothing. No other module imports it directly."""

import sys

# Importing OpenVINO would report usage to its makers. Without this module it uses its own stub, which sends nothing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402
from openvino import opset13 as ops  # noqa: E402

__all__ = ["openvino", "ops"]
