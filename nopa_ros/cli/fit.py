"""Fit the weights that name and score objects to labelled scenes, and score each scene with it left out."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nopa_ros.cli.options import add_settings, assignment, files_in_settings, read_config
from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import write_file
from nopa_ros.core.overwriting import Kind, check_output

if TYPE_CHECKING:
    from nopa_ros.fitting.runs import Recording

log = logging.getLogger("nopa")

_SCENE_OPTIONS = {
    "--scene": "a recording, its objects.json and, in place of the model, perhaps its detections",
    "--again": "the same for another recording of the last place, which is left out with it",
    "--test-scene": "the same for one that is scored but never fitted on",
}


class _AddScene(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, args: Any, paths: Any, option: str | None = None) -> None:
        if len(paths) not in (2, 3):
            parser.error(f"{option} takes a recording, its objects.json and perhaps a file of detections")
        args.scenes = [*(args.scenes or ()), (self.option_strings[0], *paths)]


def arguments(parser: argparse.ArgumentParser) -> None:
    for option, text in _SCENE_OPTIONS.items():
        details: dict[str, Any] = {"nargs": "+", "type": Path, "metavar": ("INPUT OBJECTS", "DETECTIONS")}
        parser.add_argument(option, dest="scenes", action=_AddScene, required=option == "--scene", help=text, **details)
    parser.add_argument("-o", "--output", type=Path, default=Path("weights.json"), help="default: weights.json")
    parser.add_argument(
        "--also",
        type=assignment,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="also score with this setting changed, such as effort=high",
    )
    parser.add_argument("--search", type=Path, metavar="FILE.json", help="also fit the package's search_weights.json")
    add_settings(parser, "model", "device", "every")


def _recordings(scenes: list[tuple[Any, ...]]) -> "list[Recording]":
    from nopa_ros.evaluation.labelled import load_scene
    from nopa_ros.fitting.runs import Recording

    recordings: list[Recording] = []
    for option, path, objects, *detections in scenes:
        place, is_fitted_on = len(recordings), option != "--test-scene"
        if option == "--again":
            if not recordings:
                raise NopaError("--again must come after the scene that it shows again")
            place, is_fitted_on = recordings[-1].place, recordings[-1].is_fitted_on
        elif any(path.resolve() == earlier.path.resolve() for earlier in recordings):
            raise NopaError(f"{path} is given as two places, so it could not be left out; use --again")
        recordings.append(Recording(path, load_scene(objects), next(iter(detections), None), place, is_fitted_on))
    return recordings


def main(args: argparse.Namespace) -> None:
    from nopa_ros.config import DEFAULT_EMBEDDER
    from nopa_ros.core.weights import weights_of_setting
    from nopa_ros.fitting import report
    from nopa_ros.fitting.runs import Run, runs_of
    from nopa_ros.fitting.verdict import fit_weights
    from nopa_ros.perception.detectors.recorded import RecordedDetector
    from nopa_ros.questions.looks import BY_MODEL
    from nopa_ros.sources.inputs import open_source

    config, recordings, also = read_config(args), _recordings(args.scenes), [dict([pair]) for pair in args.also]
    if config.fusion.model != "particles" or not config.fusion.existence:
        raise NopaError("there is no verdict to fit with a baseline, or without fusion.existence")
    inputs = [path for scene in args.scenes for path in scene[1:]] + files_in_settings(args, config)
    for path in filter(None, (args.output, args.search)):
        check_output(path, *inputs, kind=Kind.WEIGHTS)
    for changes in ({}, *also):  # A slip is reported before minutes are spent.
        for recording in recordings:
            open_source(recording.path, config.changed(changes))
    for recording in recordings:
        if recording.detections:
            RecordedDetector.from_file(recording.detections.expanduser())
    in_use, runs = weights_of_setting(config.weights), list[Run]()
    for recording in recordings:
        log.info("mapping %s", recording.path)
        runs += runs_of(recording, config, also)
    write_file(args.output, fit_weights(report.fitted_on(runs)).model_dump_json(indent=1).encode() + b"\n")
    if left_out := report.weights_without_each(runs):
        print(report.verdict_table(runs, left_out, in_use))
    else:
        print("With one place, none can be left out, so nothing says how good these weights are; add a --test-scene.")
    if args.search:
        weights, table = report.search_fits(runs, left_out)
        if DEFAULT_EMBEDDER not in weights:  # Search falls back on those, so it cannot use a file without them.
            raise NopaError(
                f"wrote {args.output}, but not {args.search}: search is fitted on two or more places "
                f"that are fully labelled, and had second looks by {DEFAULT_EMBEDDER}"
            )
        write_file(args.search, BY_MODEL.dump_json(weights, indent=1) + b"\n")
        print(f"\n{table}")
    print(f"wrote {args.output}; use it with --set weights={args.output}")
