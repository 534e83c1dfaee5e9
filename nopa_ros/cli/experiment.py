"""Run a whole split and score it. The same command resumes where it stopped."""

import argparse
import itertools
import json
import logging
import os
from pathlib import Path
from urllib.parse import quote

from nopa_ros.cli.eval import add_dataset
from nopa_ros.cli.options import add_settings, assignment, count, files_in_settings, read_config
from nopa_ros.cli.terminal import progress
from nopa_ros.core.files import write_file
from nopa_ros.core.overwriting import check_output


def arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder for the graphs and scores.json")
    parser.add_argument("--oracle", action="store_true", help="use the ground-truth 2D scene graphs")
    parser.add_argument(
        "--sweep", type=assignment, action="append", default=[], metavar="KEY=A,B", help="one run for each combination"
    )
    parser.add_argument("--cache", type=Path, help="where the model's 2D graphs are kept (default: OUTPUT/cache)")
    parser.add_argument("--jobs", type=count, default=min(4, os.cpu_count() or 1), metavar="N", help="scans at a time")
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster; `auto` finds a running one")
    add_settings(parser)
    parser.epilog = "--detections names a file inside each scan's folder. The exit code is 1 if a scan failed."


def main(args: argparse.Namespace) -> int:
    choices = [[(name, value.strip()) for value in values.split(",")] for name, values in args.sweep]
    configs = {
        ",".join(f"{name}={quote(value, safe='')}" for name, value in combination): read_config(args, dict(combination))
        for combination in itertools.product(*choices)
    }
    for (name, config), record in itertools.product(configs.items(), ("settings.json", "scores.json")):
        check_output(args.output / name / record, *files_in_settings(args, config))
    from nopa_ros.evaluation.dataset import Dataset
    from nopa_ros.evaluation.report import comparison_table, evaluate, score_tables
    from nopa_ros.experiment import plan, run_locally, run_on_ray

    dataset, cache, results = Dataset(args.dataset), args.cache or args.output / "cache", {}
    for name, config in configs.items():
        folder = args.output / name
        if tasks := plan(dataset, args.split, folder, config, cache, args.oracle):
            outcomes = run_on_ray(tasks, args.ray) if args.ray else run_locally(tasks, args.jobs)
            for task, outcome in progress(outcomes, len(tasks), "scan"):
                if isinstance(outcome, str):
                    logging.getLogger("nopa").error("%s failed: %s", task.scan.name, outcome)
                else:
                    write_file(task.output, outcome)
        results[name] = evaluate(dataset, folder, dataset.scans(args.split), skip_unreadable=True)
        write_file(folder / "scores.json", json.dumps(results[name], indent=1))
    if args.json:
        print(json.dumps(results if args.sweep else results[""]))
    else:
        print(comparison_table(results) if args.sweep else score_tables(results[""]))
    return int(any(scores["missing_scans"] or scores["unscored_scans"] for scores in results.values()))
