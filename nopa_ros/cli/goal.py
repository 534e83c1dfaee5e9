"""Say where a robot can stand to face an object."""

import argparse
import json

from nopa_ros.cli.options import add_graph


def arguments(parser: argparse.ArgumentParser) -> None:
    add_graph(parser)
    parser.add_argument("id", type=int)
    parser.add_argument("--radius", type=float, metavar="M", help="of the robot (default: 0.3)")
    parser.add_argument(
        "--start", type=float, nargs="+", metavar="M", help="x y, or x y z (default: where the camera last was)"
    )
    parser.add_argument("--json", action="store_true", help="print the position and the orientation (x, y, z, w)")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.graphs import load_graph
    from nopa_ros.questions.goals import DEFAULT_RADIUS_M, goal

    graph = load_graph(args.graph, {"floors"})
    pose = goal(graph, args.id, DEFAULT_RADIUS_M if args.radius is None else args.radius, args.start)
    if args.json:
        print(json.dumps({name: [round(value, 6) + 0.0 for value in part] for name, part in pose._asdict().items()}))
    else:
        position, orientation = (", ".join(f"{value:.3f}" for value in part) for part in pose)
        print(f"position ({position}), orientation ({orientation}), in the frame {graph.frame_id!r}")
