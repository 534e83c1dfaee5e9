"""Sizes, heights and distances: in a range, compared, or the best."""

from collections.abc import Callable

import numpy as np

from nopa_ros.questions.grammar.meaning import HERE, Best, Compared, Measured, Phrase, say_phrase
from nopa_ros.questions.refusals import CannotTell, robot_at
from nopa_ros.questions.room_choice import RoomChoice
from nopa_ros.questions.space.layout import Layout
from nopa_ros.questions.space.relations import pairs_of

_CENTRE_WEIGHT = 0.1  # Boxes that overlap have no gap, so the distance between their centres counts a little.
_ALIKE_SHARE, _ALIKE_M = 0.15, 0.3  # Sizes, and distances, that differ by less are much the same.
#: For things of any kind: what is less than the first is small, short or low, and more than the second the opposite.
_USUAL_M = {"size": (0.4, 1.0), "height": (0.5, 1.5), "length": (0.4, 1.5), "elevation": (0.5, 1.5)}


class Measures:
    """The methods that take a condition give those of the rows that meet it."""

    def __init__(
        self, layout: Layout, select: Callable[[Phrase], np.ndarray], rooms: RoomChoice, here: np.ndarray | None
    ) -> None:
        self._layout, self._select, self._rooms, self._here = layout, select, rooms, here

    def need_floor(self, words: str) -> None:
        if np.isnan(self._layout.elevations_m).any():
            raise CannotTell("the graph does not show where the floor is", words)

    def distances_m(self, rows: np.ndarray, anchor: Phrase, centre_weight: float = 0.0) -> np.ndarray:
        """From each box to the nearest thing that the anchor means, other than itself."""
        layout = self._layout
        if anchor.sort == "here":
            return layout.gaps_from_m(robot_at(self._here, "nearest"), rows)
        if anchor.sort == "room":
            return layout.gaps_to_rooms_m(rows, self._rooms.choose(anchor)[0])
        if anchor.sort == "floor":
            self.need_floor("floor")
            return np.asarray(layout.elevations_m[rows])
        if anchor.sort not in ("things", "given"):
            raise CannotTell(f"a graph cannot tell the distance from {say_phrase(anchor)}", anchor.sort)
        gaps_m, centres_m = layout.nearest(rows, self._select(anchor))
        return gaps_m + centre_weight * centres_m if centre_weight else gaps_m

    def for_ranking(self, measure: str, rows: np.ndarray, anchor: Phrase | None = None) -> np.ndarray:
        """In metres. A size is the side of a cube of the same volume, and an elevation is that of the centre."""
        layout = self._layout
        if measure == "distance":
            return self.distances_m(rows, anchor or HERE, _CENTRE_WEIGHT)
        if measure == "elevation":
            return np.asarray(np.nan_to_num(layout.elevations_m - layout.bottoms)[rows] + layout.z[rows])
        lengths_m = {"size": np.cbrt(layout.volumes_m3), "height": layout.heights_m, "length": layout.lengths_m}
        return np.asarray(lengths_m[measure][rows])

    def _as_stated(self, measure: str, rows: np.ndarray, anchor: Phrase | None = None) -> np.ndarray:
        """As people give them in metres: a size is the longest side, and a distance is the gap."""
        if measure == "distance":
            return self.distances_m(rows, anchor or HERE)
        if measure == "elevation":
            self.need_floor("above the floor")
        return self._layout.sizes_m[rows].max(1) if measure == "size" else self.for_ranking(measure, rows)

    def in_range(self, condition: Measured, rows: np.ndarray) -> np.ndarray:
        """Within a distance, the nearest come first."""
        low_m, high_m = condition.range_m
        values_m = self._as_stated(condition.measure, rows, condition.anchor).clip(0)
        holds = (low_m <= values_m) & (values_m <= high_m) & np.isfinite(values_m)
        if condition.measure == "elevation" and low_m:
            holds &= ~self._layout.on_floor[rows]
        is_within = condition.anchor and not low_m
        return rows[holds][np.argsort(values_m[holds], kind="stable")] if is_within else rows[holds]

    def compared(self, condition: Compared, rows: np.ndarray, phrase: Phrase) -> np.ndarray:
        measure, sign = condition.measure, 1 if condition.is_more else -1
        values_m = self.for_ranking(measure, rows, condition.anchor)
        if condition.than:
            others = self._select(condition.than)
            if condition.anchor and condition.anchor != HERE and not np.isin(others, rows).all():
                # "Closer to the door than the window" compares two of its own distances.
                return rows[sign * values_m > sign * self.for_ranking(measure, rows, condition.than)]
            return rows[sign * values_m > (sign * self.for_ranking(measure, others, condition.anchor)).max()]
        if not phrase.name:
            return rows[sign * self._as_stated(measure, rows) > sign * _USUAL_M[measure][condition.is_more]]
        # A large mug is large for a mug.
        low_m, high_m = values_m.min(), values_m.max()
        are_alike = high_m - low_m <= _ALIKE_SHARE * abs(high_m)
        return rows if are_alike else rows[sign * values_m >= sign * (low_m + high_m) / 2]

    def best(self, best: Best, rows: np.ndarray, phrase: Phrase) -> np.ndarray:
        """One, or as many as the phrase says. A plural with no number takes those that are much the same."""
        rows = self._layout.confirmed_if_any(rows)
        if phrase.is_anything and best.anchor and best.anchor.sort in ("things", "given"):
            # Neither what a thing is on, nor what is on it, is what is nearest to it.
            anchors = self._select(best.anchor)
            loads, carriers = pairs_of(self._layout, "on", rows, anchors), pairs_of(self._layout, "on", anchors, rows)
            rows = rows[~np.isin(rows, np.r_[anchors, loads[0], carriers[1]])]
        if not len(rows):
            return rows
        values_m = self.for_ranking(best.measure, rows, best.anchor) * (-1 if best.is_more else 1)
        order = np.argsort(values_m, kind="stable")
        order = order[np.isfinite(values_m[order])][best.rank - 1 :]
        if phrase.quantity and not best.is_one:
            return rows[order[: int(min(phrase.quantity.low or phrase.quantity.high, len(rows)))]]
        if best.is_one or not (phrase.is_plural and len(order)):
            return rows[order[:1]]
        slack_m = _ALIKE_M if best.measure == "distance" else _ALIKE_SHARE * abs(values_m[order[0]])
        return rows[order[: max(2, (values_m[order] <= values_m[order[0]] + slack_m).sum())]]
