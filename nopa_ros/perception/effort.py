"""What the setting `effort` comes to on a device."""

from nopa_ros.config import BUILT_IN_EMBEDDERS, DEFAULT_EMBEDDER, LARGE_EMBEDDER, Config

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


def embedder_of(config: Config, map_model: str = "") -> str:
    """A map that has embeddings by `map_model` takes no other's. A file or a peer can choose only a built-in one."""
    if config.look.embedder or map_model in BUILT_IN_EMBEDDERS:
        return config.look.embedder or map_model
    return LARGE_EMBEDDER if is_high_effort(config) else DEFAULT_EMBEDDER


def namers_with(embedder: str) -> tuple[str, ...]:
    """The models that vote on a name. The large one alone names real rooms no better, but the two err differently."""
    return (embedder, DEFAULT_EMBEDDER) if embedder == LARGE_EMBEDDER else (embedder,)
