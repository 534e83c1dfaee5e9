"""How often, and on how long a path, a robot that follows a search finds things in simulated homes."""

import numpy as np

from nopa_ros.bench.common import Figures, titled
from nopa_ros.config import Config
from nopa_ros.simulation.errands import Errand, errands


def _figures(done: list[Errand]) -> Figures:
    paths_m, sweeps_m, until_m = np.reshape([errand[-3:] for errand in done], (-1, 3)).T
    is_shown = np.isfinite(until_m)
    return {
        "found": f"{sum(errand.is_found for errand in done)} of {len(done)}",
        "path, median and mean, m": f"{np.median(paths_m):.1f} and {paths_m.mean():.1f}",
        "a sweep of every room, mean, m": float(sweeps_m.mean()),
        "things that the sweep has in view": f"{is_shown.sum()} of {len(done)}",
        "for those, mean path, m": float(paths_m[is_shown].mean()),
        "and the sweep's until then, m": float(until_m[is_shown].mean()),
    }


def measure(config: Config, full: bool) -> Figures:
    done = [errand for seed in range(200, 214 if full else 202) for errand in errands(config, seed)]
    figures: Figures = {}
    for title, was_moved in (("hidden", False), ("moved", True)):
        figures |= titled(title, _figures([errand for errand in done if errand.was_moved == was_moved]))
    return figures
