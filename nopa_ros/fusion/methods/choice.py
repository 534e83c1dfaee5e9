"""The method that the settings name."""

from nopa_ros.config import Config
from nopa_ros.fusion.methods.baseline import Baseline
from nopa_ros.fusion.methods.boxes import lift_bounds
from nopa_ros.fusion.methods.gaussian import lift_gaussian
from nopa_ros.fusion.methods.method import Method
from nopa_ros.fusion.methods.particles import ParticleMethod
from nopa_ros.fusion.methods.points import lift_cloud
from nopa_ros.map.scene_map import SceneMap


def make_method(config: Config, scene: SceneMap) -> Method:
    """Only the particle method keeps its objects in `scene`."""
    match config.fusion.model:
        case "gaussian":
            return Baseline(config, lift_gaussian)
        case "boxes":
            return Baseline(config, lift_bounds)
        case "points":
            return Baseline(config, lift_cloud)
    return ParticleMethod(config, scene)
