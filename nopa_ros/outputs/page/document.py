"""The page's one file: its markup, styles, scripts, library and data."""

import html
import importlib.metadata
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import orjson

from nopa_ros.core.blobs import to_text
from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import write_file
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.printing import printable
from nopa_ros.outputs.page.content import page_content

_WEB = Path(__file__).with_name("web")


class Origin(NamedTuple):
    """What a page is of."""

    title: str
    map_path: Path | None = None  #: for the commands that correct its objects


def json_text(value: Any) -> str:
    """With no `<`, so that no text in it can end its script element."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode().replace("<", "\\u003c")


def _import_map() -> dict[str, Any]:
    """Holds each script whole, so that `import "page/list.js"` needs no other file."""
    scripts = {f"page/{path.name}": path.read_text("utf-8") for path in sorted(_WEB.glob("*.js"))}
    named = {name: f"{text}//# sourceURL={name}\n" for name, text in scripts.items()}
    return {"imports": {name: f"data:text/javascript;base64,{to_text(text.encode())}" for name, text in named.items()}}


def _library() -> tuple[str, str]:
    """K3D's script, which exports three.js, and its licences. Importing `k3d` to find them would load Jupyter."""
    k3d = importlib.metadata.distribution("k3d")
    script, notices = (
        Path(str(k3d.locate_file(f"k3d/static/{name}"))).read_text("utf-8")
        for name in ("standalone.js", "standalone.js.LICENSE.txt")
    )
    # The HTML standard gives this escape for the strings that would confuse its parser inside a script element.
    escaped = re.sub(r"<(?=!--|/?script)", r"\\x3C", script, flags=re.IGNORECASE)
    return escaped, f"K3D {k3d.version}\n\n{k3d.read_text('licenses/LICENSE.txt')}\n{notices}"


def _as_typed(path: Path | None) -> dict[str, Any] | None:
    """A path for a command line. The page may be passed on, so it does not name the user's home folder."""
    if path is None or not str(path).isprintable():
        return None
    is_in_home = path.is_relative_to(Path.home())
    return {"isInHome": is_in_home, "path": str(path.relative_to(Path.home()) if is_in_home else path)}


def page_text(content: Mapping[str, Any], origin: Origin, pin: int | None = None) -> str:
    library, licences = _library()
    return Template((_WEB / "page.html").read_text("utf-8")).substitute(
        connections="'self'" if "served" in content else "'none'",
        title=html.escape(printable(origin.title)),
        styles=(_WEB / "page.css").read_text("utf-8"),
        import_map=json_text(_import_map()),
        content=json_text(content),
        opening=json_text({"map": _as_typed(origin.map_path), "pin": None if pin is None else str(pin)}),
        library=library,
        licences=html.escape(licences),
    )


def write_page(graph: SceneGraph, path: Path, origin: Origin, pin: int | None = None) -> None:
    """It opens with the card of `pin`, which is the only unconfirmed object that it may hold."""
    if pin is not None and not graph.lookup(pin):
        raise NopaError(f"object {pin} has been deleted" if pin in graph.deleted else f"there is no object {pin}")
    unconfirmed = [item for item in graph.unconfirmed if pin is not None and item is graph.lookup(pin)]
    write_file(path, page_text(page_content(graph, unconfirmed), origin, pin))
