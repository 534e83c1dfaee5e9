"""A builder's whole state as values and arrays, and back. `storage/` puts it in a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nopa_ros.builder import MapBuilder
from nopa_ros.config import Config, load_config
from nopa_ros.core.errors import NopaError
from nopa_ros.core.vocabulary import is_vocabulary_file
from nopa_ros.core.weights import Weights
from nopa_ros.floor.given import plan_arrays, saved_plan
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.map.rooms import RoomBook
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.map.trials import Scope
from nopa_ros.slam.levelling import check_up_axis
from nopa_ros.storage.map_file import MapState
from nopa_ros.storage.map_state import export_state, import_state
from nopa_ros.storage.saved_graph import outline_arrays
from nopa_ros.storage.verdict_2 import keep_verdicts

#: A map cannot go on under other values of these.
_SHAPE = ("fusion.particles", "fusion.model")
#: How the names of the settings begin that decide what a map's graph is. A file sets no other, such as a model.
_SAVED_SETTINGS = ("fusion.", "floor.robot", "floor.max_step", "up_axis", "detector.names")


def _run_values(builder: MapBuilder) -> dict[str, Any]:
    config = builder.config
    settings = {name: value for name, value in config.flat().items() if name.startswith(_SAVED_SETTINGS)}
    settings["detector.names"] = config.detector.vocabulary.lines  # Not their files, which may change or go.
    return {"frame_id": builder.frame_id, "frames": builder.frames, "seconds": builder.seconds, "settings": settings}


def state_of(builder: MapBuilder, update_floor: bool) -> MapState:
    """What is on trial is saved as it is published: as if it were trusted, but without its likely doubles."""
    scene, fusion = builder.map, builder.config.fusion
    if fusion.model != "particles":
        raise NopaError(f"the {fusion.model} baseline cannot be saved as a map")
    builder.corrector.finish()
    outline = outline_arrays(builder.graph) if update_floor or not builder.floor_is_stale else {}
    doubles = np.setdiff1d(believed_slots(scene, fusion, with_doubles=True), believed_slots(scene, fusion))
    values, arrays = export_state(scene, np.setdiff1d(np.flatnonzero(scene.objects.alive), doubles))
    if plan := builder.given_plan or builder.saved_plan:
        arrays |= plan_arrays(replace(plan, world_T_grid=builder.world_T_poses @ plan.world_T_grid))
    return MapState(values | _run_values(builder), arrays | builder.corrector.arrays() | outline)


def state_of_part(builder: MapBuilder, scope: Scope, frames: int) -> MapState:
    """The work of one trial, as a map of its own."""
    scene = builder.map
    builder.corrector.finish()
    keyframes = scene.keyframes.rows[scene.keyframes_on(scope)]
    values, arrays = export_state(scene, scene.slots_on(scope))
    values |= _run_values(builder) | RoomBook().export({}) | {"frames": frames, "departed": []}
    arrays |= scene.sketches.regrouped(keyframes, np.zeros(len(keyframes))).export()
    return MapState(values, arrays | builder.corrector.arrays(builder.corrector.keyframes_on(scope)))


def saved_config(state: MapState) -> Config:
    """The settings that a map was saved with."""
    saved = dict(state.values["settings"]).items()
    settings = {name: value for name, value in saved if name.startswith(_SAVED_SETTINGS)}
    names = settings.get("detector.names", [])
    if not isinstance(names, list) or any(map(is_vocabulary_file, names)):
        raise ValueError("its names are not a list of names")
    config = load_config(settings | {"world_frame": state.values["frame_id"]})
    if config.fusion.model != "particles":
        raise ValueError("it holds no particles")
    return config


def restore_map(state: MapState, saved: Config, config: Config, path: Path | str) -> SceneMap:
    """The map, to be carried on with `config`. Raises NopaError if that does not fit it."""
    for name in _SHAPE:
        if (was := saved.flat()[name]) != config.flat()[name]:
            raise NopaError(f"{path} was made with {name}={was}; set the same to carry on from it")
    import_state(scene := SceneMap(config), *state)
    if not config.weights:
        scene.weights = Weights.model_validate(state.values["weights"])
    if state.values["version"] == 2:
        keep_verdicts(scene, saved.fusion)
    check_up_axis(scene, config.up_axis, path)
    return scene


def restore_run(builder: MapBuilder, state: MapState) -> None:
    """Give the builder of a restored map the rest of the state."""
    builder.frames, builder.seconds = int(state.values["frames"]), float(state.values["seconds"])
    builder.corrector.restore(state.arrays)
    builder.saved_plan = saved_plan(state.arrays)
