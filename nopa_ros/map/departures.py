"""Objects that depth has shown to be gone. They are remembered for a while, since they may turn up elsewhere."""

from typing import Any, NamedTuple

MAX_DEPARTURES = 100


class Departure(NamedTuple):
    id: int
    label: str  #: by the detector's votes
    name: str  #: given by hand, or empty
    size_m: list[float]
    first_seen_ns: int
    last_keyframe: int
    embedding: list[float]  #: empty if it had none
    no_photo: bool  #: its photo was erased by hand

    @staticmethod
    def restore(values: list[Any]) -> "Departure":
        """Raises TypeError or ValueError for values that were not a departure's."""
        key, label, name, (x, y, z), first_seen_ns, last_keyframe, embedding, no_photo = values
        size_m, embedding = [float(x), float(y), float(z)], list(map(float, embedding))
        seen = int(first_seen_ns), int(last_keyframe)
        return Departure(int(key), str(label), str(name), size_m, *seen, embedding, bool(no_photo))
