"""A saved map: a NumPy .npz archive of plain arrays, one of which is a JSON header. Nothing in it is pickled."""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from nopa_ros.core.errors import MAX_FILE_BYTES, NopaError
from nopa_ros.core.files import atomic_write

FORMAT, VERSION = "nopa-map", 3
_MAX_BYTES = 4 * MAX_FILE_BYTES


class MapState(NamedTuple):
    values: dict[str, Any]
    arrays: dict[str, np.ndarray]


def write_map(state: MapState, path: Path) -> None:
    """Replace whatever map is at `path`. `MapSaver` keeps one whose work would be lost."""
    header = np.frombuffer(orjson.dumps({"format": FORMAT, "version": VERSION} | state.values), np.uint8)
    with atomic_write(path) as stream:
        np.savez(stream, header=header, **state.arrays)  # type: ignore[arg-type]


def read_map(path: Path, starts: tuple[str, ...] = ("",)) -> MapState:
    """With the arrays whose names begin with one of `starts`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise NopaError(f"{path} unpacks to more than the limit of {_MAX_BYTES >> 30} GB")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name.startswith(("header", *starts))
            }
        values = orjson.loads(arrays.pop("header").tobytes())
        if values["format"] != FORMAT:
            raise ValueError("its header names another format")
        if values["version"] > VERSION:
            raise NopaError(
                f"{path} is map version {values['version']}, newer than this release's {VERSION}; upgrade nopa_ros"
            )
    except OSError as error:
        raise NopaError(f"cannot read {path}: {error.strerror or error}") from error
    except NopaError:
        raise
    except Exception as error:  # zip, zlib and NumPy's header parser each fail in ways of their own
        raise NopaError(f"{path} is not a saved map, or is damaged: {error}") from error
    return MapState(values, arrays)
