"""Saving a map without losing the work in the file that it replaces."""

import logging
import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import file_version, locked
from nopa_ros.core.overwriting import Kind, check_replaceable, has_content
from nopa_ros.storage.map_file import MapState, write_map
from nopa_ros.storage.map_folder import SUFFIX, new_run_name

log = logging.getLogger("nopa")


class MapSaver:
    """Saves one map. It replaces the files that this map was loaded from or saved to, and sets any other aside.

    A map that has since been aligned to another origin, unasked, counts as another.
    """

    def __init__(self, loaded_from: Path | None = None) -> None:
        """Make it before the map is read, so that a save by someone else in between counts as another map."""
        self._own_versions: set[tuple[int, ...]] = set()
        self._alignments = 0
        if loaded_from:
            with suppress(OSError):  # Reading the map reports it.
                self._own_versions.add(file_version(loaded_from))

    def owns(self, path: Path) -> bool:
        """Whether the file is there, and no one else has written it since this map came from it or went to it."""
        return path.exists() and file_version(path) in self._own_versions

    def save(self, state: MapState, path: Path) -> None:
        target = Path(os.path.realpath(path))
        if (alignments := state.values.get("alignments", 0)) > self._alignments:
            self._own_versions.clear()
        self._alignments = alignments
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with locked(target.parent), ExitStack() as on_failure:
                check_replaceable(path, Kind.MAP)
                aside = None
                if has_content(target) and file_version(target) not in self._own_versions:
                    aside = target.with_name(f"{target.stem}.{new_run_name('replaced')}{SUFFIX}")
                    on_failure.callback(aside.unlink, missing_ok=True)
                    shutil.copy2(target, aside)
                write_map(state, path)
                on_failure.pop_all()
                self._own_versions.add(file_version(path))
        except OSError as error:
            raise NopaError(f"cannot write {path}: {error.strerror or error}") from error
        if aside:
            log.warning("the map that was in %s is kept as %s", path, aside)
