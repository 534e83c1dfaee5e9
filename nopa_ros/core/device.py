"""The torch device that a `device` setting names."""

import torch

from nopa_ros.core.errors import NopaError


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise NopaError(
            f"device is {name}, but torch {torch.__version__} sees {torch.cuda.device_count()} CUDA device(s); "
            "use cpu or auto, or run `nopa doctor`"
        )
    return device
