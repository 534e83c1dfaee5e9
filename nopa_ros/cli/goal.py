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
    parser.add_argument(
        "--reach",
        type=float,
        metavar="M",
        help="the most from the base to a small thing's centre, or a large one's side",
    )
    parser.add_argument(
        "--json", action="store_true", help="print the position, orientation (x, y, z, w), distance and other poses"
    )


def main(args: argparse.Namespace) -> None:
    from nopa_ros.graphs import load_graph
    from nopa_ros.questions.goals import stands, stands_record
    from nopa_ros.questions.ways import DEFAULT_RADIUS_M

    graph = load_graph(args.graph, {"floors"})
    found = stands(graph, args.id, DEFAULT_RADIUS_M if args.radius is None else args.radius, args.start, args.reach)
    if args.json:
        print(json.dumps(stands_record(found)))
    else:
        position, orientation = (", ".join(f"{value:.3f}" for value in part) for part in found[0].pose)
        print(f"position ({position}), orientation ({orientation}), in the frame {graph.frame_id!r}")
        print(f"{found[0].distance_m:.2f} m from the object")
