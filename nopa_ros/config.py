"""Every setting, once: default, bounds and help. ROS parameters, `--set` and the docs all come from here."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo

from nopa_ros.core.errors import MAX_RELATIONS, MAX_SETTINGS_BYTES, NopaError
from nopa_ros.core.files import read_text
from nopa_ros.core.graph2d import folded
from nopa_ros.core.validation import explain
from nopa_ros.core.vocabulary import Vocabulary, load_vocabulary

DEFAULT_MODEL, DEFAULT_EMBEDDER = "google/owlvit-base-patch32", "google/siglip-base-patch16-224"
LARGE_EMBEDDER = "google/siglip2-large-patch16-256"
BUILT_IN_EMBEDDERS = DEFAULT_EMBEDDER, LARGE_EMBEDDER


def _listed(value: Any) -> Any:
    """`a, b` and `[a, b]` are lists too: a ROS parameter cannot hold an empty list."""
    if isinstance(value, str):
        return [word for part in value.strip().strip("[]").split(",") if (word := part.strip().strip("'\""))]
    return value


def _switch(value: Any) -> Any:
    """YAML reads a bare `on` or `off` as a boolean."""
    return {"true": "on", "false": "off"}.get(str(value).lower(), value) if isinstance(value, bool | str) else value


def _score_or_auto(value: Any) -> Any:
    with suppress(TypeError, ValueError):
        if value == "auto" or (not isinstance(value, bool) and 0 <= (value := float(value)) <= 1):
            return value
    raise ValueError("expected a number from 0 to 1, or auto")


Score = Annotated[float | Literal["auto"], BeforeValidator(_score_or_auto)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Classes = Annotated[tuple[Annotated[str, AfterValidator(folded)], ...], BeforeValidator(_listed)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_listed)]
FrameName = Annotated[str, BeforeValidator(lambda name: name.lstrip("/") if isinstance(name, str) else name)]
Switch = Annotated[Literal["auto", "on", "off"], BeforeValidator(_switch)]


def _setting(default: Any, text: str, low: float | None = None, high: float | None = None, live: bool = False) -> Any:
    """`live` marks a setting that `ros2 param set` may change while a node runs."""
    return Field(default, description=text, ge=low, le=high, json_schema_extra={"live": live})


class _Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class CameraConfig(_Group):
    namespace: str = _setting("", "Look for the camera's topics only under this namespace.")
    color_topic: str = _setting("", "Colour images. Empty finds the only camera.")
    depth_topic: str = _setting("", "Depth images. Empty finds them, preferring depth aligned to colour.")
    camera_info_topic: str = _setting("", "The colour calibration. Empty takes the one beside the colour topic.")
    depth_info_topic: str = _setting("", "The depth calibration. Empty takes the one beside the depth topic, if any.")
    frame: FrameName = _setting("", "TF frame to use for both images in place of the ones in their headers.")
    pose_topic: str = _setting("", "An Odometry or Pose topic that says where the robot is. Empty goes by TF.")
    frame_convention: Literal["optical", "body", "opengl"] = _setting(
        "optical",
        "Axes of the camera's frame or poses: `optical` is z forward, `body` is x forward (some simulators), "
        "`opengl` is z backward and y up (ARKit, Blender, NeRF).",
    )
    invert_poses: bool = _setting(False, "The poses are world to camera (extrinsics), not camera to world.")
    pose_scale: float = _setting(1.0, "Metres per unit of the poses' translations.", 1e-6, 1e6)
    depth_scale: float = _setting(
        0.0, "Metres per depth unit. 0 goes by the format: millimetres for integers, metres for floats.", 0, 1000
    )
    depth_along_ray: Switch = _setting("auto", "Depth is the length of each pixel's ray, and not its z.")
    mount_turn_deg: Numbers = _setting(
        (),
        "How the camera is turned from what its poses say: a rotation vector in degrees, x right, y down, z forward.",
    )
    delay_s: float = _setting(0.0, "How much older the images are than their stamps, on the poses' clock.", -10, 10)
    calibrate: bool = _setting(
        True, "Find and correct a tilted mount, images that lag, and depth that is along the ray or saturates."
    )
    sync_slop_s: float = _setting(0.02, "Largest gap between the stamps of a colour and a depth image.", 1e-6, 1)
    intrinsics: Numbers = _setting((), "fx, fy, cx, cy of a folder's colour images, in place of its own.")
    poses: Literal["ground_truth", "slam"] = _setting("ground_truth", "Which of a scan's pose files to read.")
    sideways: Switch = _setting(
        "auto", "Turn frames a quarter clockwise. `auto` stands each image upright, by its pose and gravity."
    )
    every: int = _setting(1, "Read only every Nth frame of a recording.", 1, 10**6)
    select: Switch = _setting(
        "auto", "Pass over frames that bring nothing new. `auto` does so for a model, unless fusion.keyframes is off."
    )

    @model_validator(mode="after")
    def _check(self) -> "CameraConfig":
        if self.intrinsics and (len(self.intrinsics) != 4 or min(self.intrinsics[:2]) <= 0):
            raise ValueError("intrinsics must be four numbers, fx, fy, cx, cy, with fx and fy above 0")
        if len(self.mount_turn_deg) not in (0, 3):
            raise ValueError("mount_turn_deg must be three numbers: the degrees about x, y and z")
        return self


class DetectorConfig(_Group):
    min_score: Score = _setting(
        "auto",
        "Detections that score less, from 0 to 1, are dropped. `auto` is the model's own: 0.1 for OWL-ViT, 0.7 for "
        "fixed classes.",
        live=True,
    )
    names: Names = _setting(
        (), "What a zero-shot model looks for: names, files of names, and `default`. Empty is `default`.", live=True
    )
    max_relations: int = _setting(20, "Relations kept from each image, best first.", 0, MAX_RELATIONS, live=True)
    allow: Classes = _setting((), "Keep only these classes, by any of their names. Empty keeps all.", live=True)
    ignore: Classes = _setting((), "Drop these classes, by any of their names.", live=True)
    backend: Literal["auto", "torch", "openvino", "cuda_graphs", "compile"] = _setting(
        "auto",
        "What runs the models. `auto` is OpenVINO on a CPU, and on CUDA `cuda_graphs`, which replays recorded "
        "kernels; `torch` is plain torch, and `compile` is torch.compile.",
    )
    half_precision: Switch = _setting(
        "auto",
        "Inference in 16 bits, or in 8 on an x86 CPU without bf16. `auto` is on for CUDA and for OpenVINO.",
    )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """Files are read at the first use, since a node that has no need of them may be on another machine."""
        return load_vocabulary(self.names)

    def threshold(self, usual_min_score: float) -> float:
        """The least score of a detection, given the one that suits its model."""
        return usual_min_score if self.min_score == "auto" else self.min_score

    def keeps(self, label: str) -> bool:
        """Whether the class lists let this label through."""
        if not (self.ignore or self.allow):
            return True
        ignored, allowed = (
            any(self.vocabulary.includes(word, label) for word in words) for words in (self.ignore, self.allow)
        )
        return not ignored and (allowed or not self.allow)


class LookConfig(_Group):
    enabled: Switch = _setting(
        "auto",
        "Take a second look at each object's best views. "
        "`auto` does so when a zero-shot model runs, and replays those that were saved with detections.",
    )
    embedder: str = _setting("", "The SigLIP model that names views, and embeds them. Empty goes by `effort`.")
    segmenter: str = _setting("", "A SAM 2 model for masks, such as facebook/sam2.1-hiera-tiny. Empty makes none.")
    photos: Annotated[Literal["no_people", "all", "off"], BeforeValidator(_switch)] = _setting(
        "no_people", "Which photos of objects are stored: those that no person may be in, all, or none."
    )
    time_share: float = _setting(0.25, "Most of the time that it takes while live images come.", 0.01, 1, live=True)
    memory_mb: int = _setting(256, "Room for the recent images, as JPEG, that it may be asked about.", 1, 65536)


class FusionConfig(_Group):
    model: Literal["particles", "gaussian", "boxes", "points"] = _setting(
        "particles", "How objects are held. The others are baselines: FROSS's Gaussians, and the paper's table 10."
    )
    particles: int = _setting(256, "Particles per object.", 16, 2048)
    min_depth_m: float = _setting(0.1, "Nearer depth is no reading.", 0.001, 100, live=True)
    max_depth_m: float = _setting(10.0, "Farther depth is no reading.", 0.01, 1000, live=True)
    hellinger_threshold: float = _setting(0.85, "Centre of the band in which MMD decides (eq. 9).", 0, 1, live=True)
    hellinger_margin: float = _setting(0.05, "Half the width of that band. 0 turns MMD off.", 0, 0.5, live=True)
    mmd_threshold: float = _setting(0.7, "Largest MMD of a merge (eq. 11).", 0.01, 2, live=True)
    affinity_threshold: float = _setting(0.4, "Least affinity inside a cluster (eq. 13).", 0, 1, live=True)
    clusters: Annotated[Literal["propagate", "merge", "off"], BeforeValidator(_switch)] = _setting(
        "propagate", "What an affinity cluster does: share relations (section 5.3), become one object, or nothing."
    )
    keyframes: bool = _setting(True, "Take evidence per viewpoint, not per frame, so that the frame rate is moot.")
    foreground: bool = _setting(True, "Lift only the pixels of a box that lie on its object.")
    projection: bool = _setting(True, "Match boxes one to one with objects projected into the image, across labels.")
    carving: bool = _setting(True, "Drop particles that other views contradict, and fit boxes to all views.")
    joining: bool = _setting(True, "Join fragments of one object.")
    existence: bool = _setting(True, "Publish and remove objects by how often they are detected when in plain view.")
    edge_checks: bool = _setting(True, "Publish a relation only with enough support and plausible geometry.")
    min_sightings: int = _setting(
        3, "Keyframes in which an object is detected before it is published; fewer if far apart.", 1, 100, True
    )
    min_detection_rate: float = _setting(
        0.3,
        "Least share of its plain views in which a sure detector must find a new object.",
        0,
        1,
        live=True,
    )
    min_object_score: float = _setting(
        0.35, "Objects from a zero-shot detector that score less are unconfirmed.", 0, 1, live=True
    )
    min_relation_score: float = _setting(0.5, "Relations that score less are not published.", 0, 1, live=True)
    geometric_relations: Switch = _setting(
        "auto", "Derive on, in, above and near from the particles. `auto` does so if the detector has no relations."
    )
    moving_classes: Classes = _setting(
        ("person", "people", "man", "men", "woman", "boy", "girl", "child", "kid", "guy", "lady", "cat", "dog", "bird"),
        "Classes that are followed while in view and then forgotten.",
    )
    moving_timeout_s: float = _setting(2.0, "How long a moving object outlives its last sighting.", 0, 3600, live=True)

    @model_validator(mode="after")
    def _check(self) -> "FusionConfig":
        if self.min_depth_m >= self.max_depth_m:
            raise ValueError("min_depth_m must be less than max_depth_m")
        return self


class FloorConfig(_Group):
    robot_height_m: float = _setting(1.4, "What hangs higher above the floor leaves it free.", 0.1, 2.4, live=True)
    max_step_m: float = _setting(
        0.04, "The highest step, up or down, that the robot's wheels take.", 0.01, 0.5, live=True
    )
    map_topic: str = _setting("", "A latched nav_msgs/OccupancyGrid, such as Nav2's `map`, to use as the floor plan.")


class SlamConfig(_Group):
    follow: bool = _setting(True, "Move the map with loop closures and relocalisations, as TF or the path shows them.")
    path_topic: str = _setting("", "A nav_msgs/Path of the SLAM system's corrected past poses. Empty uses TF alone.")


class LiveConfig(_Group):
    drop_frames: bool = _setting(True, "The newest frame wins. `false` queues frames for a slow detector, for replay.")
    reliability: Literal["auto", "reliable", "best_effort"] = _setting(
        "auto", "QoS of the camera subscriptions. `auto` is reliable where the publisher offers it."
    )
    tf_wait_s: float = _setting(
        1.0, "How long a frame waits for its transform. While TF is silent, it waits up to 10 s.", 0, 10, live=True
    )
    answer_timeout_s: float = _setting(10.0, "How long a frame may take before the next is sent.", 0.1, 3600, True)
    publish_rate_hz: float = _setting(5.0, "Highest rate of the graph and the markers.", 0.01, 100, live=True)
    on_rewind: Literal["keep", "reset"] = _setting("keep", "What happens to the map when time jumps back.", live=True)
    vision_msgs_topic: str = _setting("", "Also take detections from this vision_msgs/Detection2DArray topic.")
    moveit_topic: str = _setting(
        "", "Where the objects go as MoveIt's obstacles, such as `collision_object`. Empty is a topic of our own."
    )


class MapConfig(_Group):
    folder: str = _setting("", "The only folder that maps are saved in and loaded from. Empty is `$ROS_HOME/nopa`.")
    save_period_s: float = _setting(30.0, "Time between automatic saves. 0 saves only at exit.", 0, 86400)
    resume: str = _setting("", "Name of a saved map to carry on from, or `latest`.")
    origin: Literal["auto", "same", "changed"] = _setting(
        "auto",
        "Whether the poses' origin is that of a resumed map. `auto` believes so until the views contradict the map.",
    )


class Config(_Group):
    """Build one with `load_config`."""

    preset: Literal["default", "paper", "gaussian"] = _setting(
        "default", "`paper` is NoPA as published, `gaussian` a FROSS-style baseline."
    )
    model: str = _setting(DEFAULT_MODEL, "A Hugging Face detector, or an RT-DETR-EGTR folder or zip.")
    detections: str = _setting("", "A file of recorded 2D scene graphs to use in place of the model.")
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="`auto`, `cpu`, `cuda` or `cuda:N`.")
    effort: Literal["auto", "usual", "high"] = _setting(
        "auto",
        "`high` also searches four tiles of each image, and names objects with a larger model. It is about five times "
        "the work, and `auto` chooses it on a graphics card with 6 GB of its own.",
    )
    weights: str = _setting(
        "", "A file of `nopa fit`, or `default`. Empty is the same, but a saved map keeps those that it was made with."
    )
    seed: int = _setting(
        0,
        "For MMD's random pairs and the paper's resampling. The same seed and input give the same graph.",
        0,
        2**31 - 1,
    )
    world_frame: FrameName = _setting("", "The graph's frame. Empty is `map` live, and a bag's root frame offline.")
    up_axis: Literal["auto", "x", "y", "z", "-x", "-y", "-z"] = _setting(
        "auto", "The world frame's axis that points up. `auto` finds up from floors and walls, in any direction."
    )
    camera: CameraConfig = CameraConfig()
    detector: DetectorConfig = DetectorConfig()
    look: LookConfig = LookConfig()
    fusion: FusionConfig = FusionConfig()
    floor: FloorConfig = FloorConfig()
    slam: SlamConfig = SlamConfig()
    live: LiveConfig = LiveConfig()
    map: MapConfig = MapConfig()

    @property
    def selects_frames(self) -> bool:
        return self.camera.select == "on" or (self.camera.select == "auto" and self.fusion.keyframes)

    def flat(self, given_only: bool = False) -> dict[str, Any]:
        return dict(_flatten(self.model_dump(exclude_unset=given_only)))

    def changed(self, settings: Mapping[str, Any]) -> "Config":
        return load_config({**self.flat(given_only=True), **settings})

    def for_dataset(self, dataset: str) -> "Config":
        """The paper preset takes the data set's published MMD threshold, unless the user gave one."""
        if self.preset != "paper" or dataset not in PAPER_MMD or "mmd_threshold" in self.fusion.model_fields_set:
            return self
        return self.changed({"fusion.mmd_threshold": PAPER_MMD[dataset]})


DEFAULT_WORLD_FRAME = "map"
PAPER_MMD = {"3RScan": 0.7, "ReplicaSSG": 0.6}
ADDITIONS = ("keyframes", "foreground", "projection", "carving", "joining", "existence", "edge_checks")
_PAPER: dict[str, Any] = {f"fusion.{name}": False for name in ADDITIONS}
_PAPER |= {"fusion.moving_classes": (), "fusion.geometric_relations": "off"}
_PAPER |= {"model": "facebook/detr-resnet-50", "look.enabled": "off"}
PRESETS: dict[str, dict[str, Any]] = {"default": {}, "paper": _PAPER, "gaussian": _PAPER | {"fusion.model": "gaussian"}}


def _fields(group: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, info in group.model_fields.items():
        if isinstance(info.default, BaseModel):
            yield from _fields(type(info.default), f"{name}.")
        else:
            yield prefix + name, info


SETTINGS = dict(_fields(Config))
LIVE_SETTINGS = {name for name, info in SETTINGS.items() if info.json_schema_extra == {"live": True}}


def _flatten(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping) and not prefix:
            yield from _flatten(value, f"{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


class _Loader(yaml.SafeLoader):
    """YAML lets the last of two equal keys win, which would drop a whole group of settings unnoticed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _ros_sections(tree: Any, depth: int = 0) -> Iterator[Mapping[str, Any]]:
    """What stands under each `ros__parameters`. All nodes share one set of settings."""
    for key, value in tree.items() if isinstance(tree, dict) and depth < 4 else ():
        if key != "ros__parameters":
            yield from _ros_sections(value, depth + 1)
        elif isinstance(value or {}, dict):
            yield value or {}


def read_settings(path: Path) -> dict[str, Any]:
    """Dotted settings from a YAML file, plain or in the form of a ROS parameter file."""
    try:
        tree = yaml.load(read_text(path, MAX_SETTINGS_BYTES).expandtabs(4), _Loader) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise NopaError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(tree, dict):
        raise NopaError(f"{path} must hold `name: value` pairs")
    found = {name: value for section in list(_ros_sections(tree)) or [tree] for name, value in _flatten(section)}
    return {name: value for name, value in found.items() if name != "use_sim_time"}


def load_config(settings: Mapping[str, Any] | None = None, file: Path | str | None = None) -> Config:
    """The preset, overridden by the YAML `file`, overridden by `settings` (dotted names, or nested)."""
    given = (read_settings(Path(file)) if file else {}) | dict(_flatten(settings or {}))
    tree: dict[str, Any] = {}
    preset = given.get("preset", "default")
    for name, value in ((PRESETS.get(preset, {}) if isinstance(preset, str) else {}) | given).items():
        if name not in SETTINGS:
            close = [known for known in SETTINGS if known.endswith(f".{name}")]
            close = close or difflib.get_close_matches(name[:100], SETTINGS)
            hint = f"did you mean {' or '.join(close)}?" if close else "`nopa settings` lists them"
            raise NopaError(f"unknown setting {name!r}; {hint}")
        if isinstance(value, bool) and SETTINGS[name].annotation in (int, float):
            raise NopaError(f"bad setting {name}: expected a number (got {value})")
        group, _, key = name.rpartition(".")
        (tree.setdefault(group, {}) if group else tree)[key] = value
    try:
        config = Config.model_validate(tree)
    except ValidationError as error:
        raise NopaError(f"bad setting {explain(error)}") from error
    # What the preset supplied does not count as given, so that `changed` can swap it for another preset's.
    for name in PRESETS[config.preset].keys() - given.keys():
        group, _, key = name.rpartition(".")
        (getattr(config, group) if group else config).model_fields_set.discard(key)
    return config
