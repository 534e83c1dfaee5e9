"""The page's one file: its markup, styles, scripts, library and data."""

import html
import importlib.metadata
import re
from pathlib import Path
from string import Template
from typing import Any

import orjson

from nopa_ros.core.blobs import to_text
from nopa_ros.core.files import write_file
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.printing import printable
from nopa_ros.outputs.page.content import page_content

_WEB = Path(__file__).with_name("web")


def _script_json(value: Any) -> str:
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


def write_page(graph: SceneGraph, path: Path, title: str) -> None:
    library, licences = _library()
    page = Template((_WEB / "page.html").read_text("utf-8")).substitute(
        title=html.escape(printable(title)),
        styles=(_WEB / "page.css").read_text("utf-8"),
        import_map=_script_json(_import_map()),
        content=_script_json(page_content(graph)),
        library=library,
        licences=html.escape(licences),
    )
    write_file(path, page)
