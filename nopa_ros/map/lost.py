"""Objects that views have lately removed. If those views turn out to have been misplaced, the objects return."""

from typing import NamedTuple

from nopa_ros.map.looks import Appearance, LookTable
from nopa_ros.map.objects import Objects
from nopa_ros.map.votes import RelationVotes

_REMEMBERED = 256
_LEAST_EVIDENCE = 3  # A glimpse is not worth keeping.


class Lost(NamedTuple):
    item: Objects  #: just the one
    keyframe: int  #: the number of the keyframe that removed it
    votes: list[tuple[int, int, str, float]]  #: of its relations
    appearance: Appearance | None


class LostObjects(list[Lost]):
    """Oldest first."""

    def keep(self, item: Objects, keyframe: int, votes: RelationVotes, looks: LookTable) -> None:
        row, key = item.rows[0], int(item.rows["id"][0])
        if row["evidence"] >= _LEAST_EVIDENCE and not row["moves"]:
            self.append(Lost(item, keyframe, votes.votes_of(key), looks.of.get(key)))
            del self[:-_REMEMBERED]
