"""What the setting `effort` comes to on a device."""

from nopa_ros.config import DEFAULT_EMBEDDER, LARGE_EMBEDDER, Config

_LEAST_CARD_BYTES = 5.5e9  # What a card of 6 GB reports.


def is_high_effort(config: Config) -> bool:
    """A Jetson's GPU has no memory of its own, and is too slow for it."""
    if config.effort != "auto":
        return config.effort == "high"
    import torch

    from nopa_ros.core.device import pick_device

    if (device := pick_device(config.device)).type != "cuda":
        return False
    card = torch.cuda.get_device_properties(device)
    return not card.is_integrated and card.total_memory > _LEAST_CARD_BYTES


def embedder_of(config: Config) -> str:
    return config.look.embedder or (LARGE_EMBEDDER if is_high_effort(config) else DEFAULT_EMBEDDER)
