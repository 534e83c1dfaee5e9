"""The table of second looks as plain values and named arrays, and back."""

from typing import Any

import numpy as np

from nopa_ros.map.looks import Appearance, Glance, LookTable


def export_looks(table: LookTable, ids: list[int]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The glances' embeddings are the rows of one array, and their photos lie end to end in another."""
    appearances = {key: table.of[key] for key in ids if key in table.of}
    glances = [glance for appearance in appearances.values() for glance in appearance.glances]
    embeddings = [glance.embedding for glance in glances if glance.embedding is not None]

    def record(glance: Glance) -> list[Any]:
        names = list(glance.names.items())
        return [glance.quality, glance.keyframe, glance.embedding is not None, names, len(glance.photo or b"")]

    objects = [[key, list(item.asked), list(map(record, item.glances))] for key, item in appearances.items()]
    return {"looks": {"embedding_model": table.embedding_model, "objects": objects}}, {
        "looks.embeddings": np.array(embeddings, np.float16).reshape(len(embeddings), table.embedding_size),
        "looks.photos": np.frombuffer(b"".join(glance.photo or b"" for glance in glances), np.uint8),
    }


def import_looks(table: LookTable, values: dict[str, Any], arrays: dict[str, np.ndarray], labels: int) -> None:
    """Raises LookupError, TypeError or ValueError for a state that is not whole."""
    embeddings, photos = arrays["looks.embeddings"].astype(np.float16), arrays["looks.photos"].tobytes()
    if embeddings.ndim != 2 or not np.isfinite(embeddings).all():
        raise ValueError("the embeddings are not rows of finite numbers")
    table.embedding_model, table.embedding_size = str(values["looks"]["embedding_model"]), embeddings.shape[1]
    row = start = 0
    for key, asked, records in values["looks"]["objects"]:
        table.of[int(key)] = appearance = Appearance(asked=[int(keyframe) for keyframe in asked])
        for quality, keyframe, has_embedding, names, photo_bytes in records:
            names = {int(label): float(probability) for label, probability in names}
            if not all(0 <= label < labels and 0 <= probability <= 1 for label, probability in names.items()):
                raise ValueError("a second look names no label")
            embedding, photo = embeddings[row] if has_embedding else None, photos[start : start + photo_bytes] or None
            appearance.glances.append(Glance(float(quality), int(keyframe), embedding, names, photo))
            row, start = row + bool(has_embedding), start + photo_bytes
