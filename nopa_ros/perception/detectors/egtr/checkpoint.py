"""A released checkpoint, zipped or unpacked: its configuration and its tensors."""

import io
import json
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import torch

from nopa_ros.core.errors import MAX_FILE_BYTES, NopaError

_MAX_CHECKPOINT_BYTES = 4 * MAX_FILE_BYTES


def is_checkpoint(path: Path) -> bool:
    """Anything local that is not a Hugging Face model, so that a partial checkpoint gets this module's errors."""
    if not path.is_dir():
        return path.is_file()
    with suppress(OSError, ValueError, TypeError):
        return "num_rel_labels" in json.loads((path / "config.json").read_bytes())
    return True


def _files(path: Path) -> dict[PurePosixPath, Callable[[], bytes]]:
    if path.suffix == ".ckpt":
        root = path.absolute().parent.parent
        return {PurePosixPath(f.relative_to(root)): f.read_bytes for f in (path.absolute(), *root.glob("config.json"))}
    if path.is_dir():
        found = [
            file for depth in range(6) for name in ("config.json", "*.ckpt") for file in path.glob("*/" * depth + name)
        ]
        return {PurePosixPath(file.relative_to(path)): file.read_bytes for file in found}
    archive = zipfile.ZipFile(path)
    members = [m for m in archive.infolist() if m.file_size <= _MAX_CHECKPOINT_BYTES and "__MACOSX" not in m.filename]
    return {PurePosixPath(member.filename): partial(archive.read, member) for member in members}


def _epoch(file: PurePosixPath) -> int:
    """FROSS takes the highest epoch; `last.ckpt` serves only when there is no other."""
    return int(match[1]) if (match := re.match(r"epoch=(\d+)", file.name)) else -1


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    try:
        files = _files(path)
        checkpoints = [file for file in files if file.suffix == ".ckpt"]
        runs = sorted({file.parent.parent for file in checkpoints})
        if not runs:
            raise NopaError(
                f"{path} has neither a Hugging Face config.json nor RT-DETR-EGTR's checkpoints/epoch=NN-*.ckpt"
            )
        if len(runs) > 1:
            raise NopaError(f"{path} holds several checkpoints; name one of: {', '.join(str(path / r) for r in runs)}")
        if runs[0] / "config.json" not in files:
            raise NopaError(f"{path} lacks the config.json that belongs beside the checkpoints folder")
        config, chosen = json.loads(files[runs[0] / "config.json"]()), max(checkpoints, key=_epoch)
        data = files[chosen]()
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise NopaError(f"cannot read the checkpoint {path} or its config.json: {error}") from error
    try:
        state = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)["state_dict"]
        return config, {str(key): tensor.detach() for key, tensor in state.items()}
    except Exception as error:  # torch.load has no error type of its own
        raise NopaError(
            f"{path}: {chosen.name} is cut short, lacks a state_dict, or holds objects other than tensors, "
            f"which are never unpickled ({type(error).__name__})"
        ) from error
