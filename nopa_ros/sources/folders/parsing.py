"""Numbered files, and the text that holds poses and intrinsics."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import MAX_FILE_BYTES, MAX_SETTINGS_BYTES, FrameError, NopaError, blaming
from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.pose import check_pose, pose_matrix, pose_parts

File = Path | zipfile.Path
Size = tuple[int, int]  #: width and height in pixels
PoseReader = Callable[[], np.ndarray]

ANY_NUMBERED = r".*?(\d+(?:\.\d+)?)\D*"  #: a name whose last number is the frame's
#: How far a principal point lies from the middle of its image, as a share of a side: usually, and at most.
_USUAL_OFF_CENTRE, _MAX_OFF_CENTRE = 0.04, 0.1
_ASPECT_TOLERANCE = 0.01
_ONLY_NUMBERS = "expected only the numbers of a pose"


class Lens(NamedTuple):
    """Intrinsics as a folder gives them: in pixels, without the size of the image that they are for."""

    fx: float
    fy: float
    cx: float
    cy: float

    def _off_centre(self, size: Size) -> float:
        return max(abs(self.cx / size[0] - 0.5), abs(self.cy / size[1] - 0.5))

    def camera(self, size: Size, *other_sizes: Size) -> Camera:
        """The camera of an image of `size`. If the principal point shows that the lens is for another, it is scaled."""
        own_size = size
        if self._off_centre(size) > _USUAL_OFF_CENTRE:
            fitting = [s for s in other_sizes if same_shape(s, size) and self._off_centre(s) < _MAX_OFF_CENTRE]
            own_size = min([size, *fitting], key=self._off_centre)
        return Camera(*own_size, *self).fitted_to(*size)


def same_shape(a: Size, b: Size) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < _ASPECT_TOLERANCE


def first_existing(folder: Path, names: Iterable[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).exists()), None)


def open_zip(path: Path, kind: str) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise NopaError(f"{path} is not a complete {kind} file") from error
    if any(member.file_size > MAX_FILE_BYTES for member in archive.infolist()):
        raise NopaError(f"{path} holds a file larger than the limit of {MAX_FILE_BYTES >> 30} GB")
    return archive


@contextmanager
def reading(file: File, cause: str = "bad_image") -> Iterator[bytes]:
    """Yield a file's bytes. A failure to read or decode them drops the frame, and names the file."""
    with blaming(file, OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, FrameError, cause=cause):
        yield file.read_bytes()


def numbered_files(folder: File, pattern: str) -> dict[float, File]:
    """The files whose whole name matches `pattern`, in order of the number that its one group captures."""
    found: dict[float, File] = {}
    for file in folder.iterdir() if folder.is_dir() else ():
        if not file.name.startswith(".") and (match := re.fullmatch(pattern, file.name, re.IGNORECASE)):
            number = float(match[1]) if "." in match[1] else int(match[1])
            if number in found:
                raise NopaError(f"{found[number]} and {file.name} are both frame {number}; move one away")
            found[number] = file
    return dict(sorted(found.items()))


def _parse_numbers(text: str) -> np.ndarray:
    """Numbers separated by white space, commas or semicolons, with any brackets, quotes and comments left out."""
    return np.array(re.sub(r'(#|//).*|[,;"\[\]]', " ", text).split(), float)


def rigid_pose(numbers: np.ndarray) -> np.ndarray:
    """From the rows of a 4x4 or 3x4 matrix. The result is exactly rigid, as it would be after a trip through TF."""
    if numbers.size not in (12, 16):
        raise FrameError("bad_pose", f"a pose is a 4x4 or 3x4 matrix, not {numbers.size} numbers")
    pose = np.eye(4)
    pose.flat[: numbers.size] = numbers
    check_pose(pose)
    if np.abs(pose[3, :3]).max() > 1e-3:
        raise FrameError("bad_pose", "the pose's last row is not 0 0 0 1; is the matrix transposed?")
    return pose_matrix(*pose_parts(pose))


def read_pose(file: File) -> np.ndarray:
    with reading(file, "bad_pose") as data, blaming(_ONLY_NUMBERS, ValueError, cause="bad_pose"):
        return rigid_pose(_parse_numbers(data.decode("utf-8-sig")))


def pose_files(folder: Path, stem: str = ANY_NUMBERED) -> dict[float, PoseReader]:
    """One matrix a file, by frame number."""
    return {number: partial(read_pose, file) for number, file in numbered_files(folder, stem + r"\.txt").items()}


def pose_table(path: Path) -> list[PoseReader]:
    """One matrix a line, or one row of a 4x4 matrix a line."""
    rows = []
    for number, line in content_lines(read_text(path)):
        with blaming(f"{path}, line {number}: {_ONLY_NUMBERS}", ValueError):
            if (row := _parse_numbers(line)).size:
                rows.append((number, row))
    step = 4 if rows and rows[0][1].size == 4 else 1

    def read(at: int) -> np.ndarray:
        with blaming(f"{path}, line {rows[at][0]}", FrameError):
            return rigid_pose(np.concatenate([row for _, row in rows[at : at + step]]))

    return [partial(read, at) for at in range(0, len(rows), step)]


def _read_lens(path: Path) -> Lens:
    expected = f"{path} must hold a 3x3 or 4x4 camera matrix, or fx fy cx cy, with fx and fy above 0"
    with blaming(expected, ValueError):
        text = read_text(path, MAX_SETTINGS_BYTES)
        named = dict(re.findall(r"\b(fx|fy|cx|cy)\s*[:=]\s*(\S+)", re.sub("#.*", "", text).lower()))
        numbers = _parse_numbers(" ".join(named[name] for name in Lens._fields) if len(named) == 4 else text)
    if numbers.size in (9, 12, 16):
        matrix = numbers.reshape(-1, 3 if numbers.size == 9 else 4)
        if not np.allclose(matrix[2, :3], (0, 0, 1)):
            raise NopaError(f"{path}: the third row of a camera matrix starts 0 0 1; is this one transposed?")
        numbers = matrix[(0, 1, 0, 1), (0, 1, 2, 2)]
    if numbers.size != 4 or not np.isfinite(numbers).all() or numbers[:2].min() <= 0:
        raise NopaError(expected)
    return Lens(*numbers.tolist())


def lens_file(path: Path) -> Callable[[], Lens]:
    """Read on first use, so that `camera.intrinsics` can stand in for a file that is missing or broken."""

    @cache
    def read() -> Lens:
        try:
            return _read_lens(path)
        except NopaError as error:
            raise NopaError(f"{error}; or set camera.intrinsics=fx,fy,cx,cy") from error

    return read
