"""Gives each room that is found the id that it had before."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from nopa_ros.map.rooms import KnownRoom, RoomBook

_LEAST_SHARE = 0.3  # Of a known room, that must lie in a room that takes its id.
_TELLING_OBJECTS, _OBJECTS_WEIGHT = 2, 0.65  # So many objects say more about a room than its marks, which do not move.
_PINNED_SHARE = 0.7  # While this share of a named room's marks lie in it, they stay where they were when it was named.
_MAX_FORMER = 100  # Rooms that are remembered after they have gone, besides those with names.


def _shares(known: KnownRoom, marked: np.ndarray, room_of_object: Mapping[int, int]) -> Counter[int]:
    """How much of a known room lies in each room of today."""
    moved_to = [room_of_object[key] for key in known.objects if key in room_of_object]
    weight, shares = _OBJECTS_WEIGHT * (len(moved_to) >= _TELLING_OBJECTS), Counter[int]()
    for rooms, total in ((marked.tolist(), 1 - weight), (moved_to, weight)):
        for room in rooms:
            shares[room] += total / len(rooms)  # type: ignore[assignment]
    return shares


def identify(
    found: Sequence[KnownRoom], book: RoomBook, marked: Sequence[np.ndarray], named: Collection[int]
) -> RoomBook:
    """The book with the `found` rooms first, in their order, under their ids.

    `marked` has, for each room of the book, the index of the found room that each of its marks is in, or -1.
    Where a room splits, the larger part keeps the id. Where rooms unite, one that was `named` does, or else the larger.
    A named room is remembered as it was, so that its name does not wander off with what it has taken in since.
    """
    room_of_object = {key: index for index, room in enumerate(found) for key in room.objects}
    claims = [
        (known.id in named, known.current, share * known.area_m2, known.id, index)
        for known, marks in zip(book.rooms, marked, strict=True)
        for index, share in _shares(known, marks, room_of_object).items()
        if index >= 0 and share >= _LEAST_SHARE
    ]
    id_of, taken, next_id = dict[int, int](), set[int](), book.next_id
    for *_, key, index in sorted(claims, reverse=True):
        if index not in id_of and key not in taken:
            id_of[index] = key
            taken.add(key)
    for index in sorted(set(range(len(found))) - id_of.keys(), key=lambda index: -found[index].area_m2):
        id_of[index], next_id = next_id, next_id + 1
    rooms = [room._replace(id=id_of[index]) for index, room in enumerate(found)]
    index_of = {key: index for index, key in id_of.items()}
    for known, marks in zip(book.rooms, marked, strict=True):
        if known.id in named and known.id in taken and np.mean(marks == index_of[known.id]) >= _PINNED_SHARE:
            rooms[index_of[known.id]] = known._replace(current=True)
    former = [known._replace(current=False) for known in book.rooms if known.id not in taken]
    former = [known for age, known in enumerate(former) if age < _MAX_FORMER or known.id in named]
    return RoomBook((*rooms, *former), next_id)
