"""Write the photo of an object."""

import argparse
from pathlib import Path

from nopa_ros.cli.options import add_graph
from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import write_file
from nopa_ros.core.overwriting import check_output


def arguments(parser: argparse.ArgumentParser) -> None:
    add_graph(parser)
    parser.add_argument("id", type=int)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.jpg", help="default: object-ID.jpg")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.graphs import load_graph
    from nopa_ros.questions.query import photo_of

    output = args.output or Path(f"object-{args.id}.jpg")
    check_output(output, args.graph)
    is_stream = (output.exists() and not output.is_file()) or output == Path("/dev/stdout")
    if output.suffix.lower() not in (".jpg", ".jpeg") and not is_stream:
        raise NopaError(f"a photo is a JPEG, so the name {output.name} must end in .jpg")
    try:
        photo = photo_of(load_graph(args.graph, {"photos"}, only=args.id), args.id)
    except NopaError:  # The right refusal depends on whether any other object has a photo.
        photo = photo_of(load_graph(args.graph, {"photos"}), args.id)
    write_file(output, photo)
    if not is_stream:
        print(f"wrote {output}")
