"""Which views are worth a second look."""

import heapq
from collections.abc import Mapping

import numpy as np
from scipy.spatial.distance import cdist

from nopa_ros.core.look import LookRequest
from nopa_ros.map.looks import MAX_GLANCES, Appearance
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.map.turnover import VERSION, Turnover, versions_of
from nopa_ros.naming.evidence import view_qualities
from nopa_ros.naming.verdict import is_guessed, judge

_SAME_PLACE_M, _SAME_PLACE_SHARE = 0.4, 0.6  # A view this near a better one keeps this share, since it says the same.
_CLEARLY_BETTER = 1.5  # An object that has had its looks gets another only for a view this much better.
_SAME_PICTURE_M = 0.05  # From this near a view that was looked at, another shows the same again.
# A guessed object gets its first and its second look if it scores these shares of the least that is published. One look
# alone often misnames it, and a third gains nothing.
_WORTH_A_LOOK = (1 / 20, 1 / 2)
_KNOWN_SHARE = 0.75  # Of the quality of an object's best look. That much of another view says nothing new.
_SETTLED_KEYFRAMES = 30  # An object that wants no look seldom comes to want one in this time, about 6 s.


def _nearest_m(origins: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """(V,) from each view to the nearest of those that are `taken`."""
    return np.asarray(cdist(origins, origins[taken]).min(1, initial=np.inf))


def _best_unasked(origins: np.ndarray, qualities: np.ndarray, asked: np.ndarray, had: list[float]) -> list[int]:
    """The views to ask for, in order. `had` holds the qualities of the looks so far."""
    least_worth = 0 if len(had) < MAX_GLANCES else _CLEARLY_BETTER * min(had)
    taken, wanted = asked.copy(), []
    for _ in range(max(MAX_GLANCES - len(had), 1)):
        worth = qualities * ~taken * np.where(_nearest_m(origins, taken) < _SAME_PLACE_M, _SAME_PLACE_SHARE, 1)
        if worth[best := int(worth.argmax())] <= least_worth:
            break
        taken[best] = True
        wanted.append(best)
    return wanted


def _next_for_guess(
    origins: np.ndarray, qualities: np.ndarray, asked: np.ndarray, had: list[float], score: float, min_score: float
) -> list[int]:
    """As `_best_unasked`, but one view at a time, since each answer may settle the matter."""
    unasked = qualities * ~asked
    if len(had) < len(_WORTH_A_LOOK) and score >= _WORTH_A_LOOK[len(had)] * min_score:
        nearest_m = _nearest_m(origins, asked)
        repeats = (nearest_m < _SAME_PICTURE_M) & bool(had)
        worth = unasked * ~repeats * np.where(nearest_m < _SAME_PLACE_M, _SAME_PLACE_SHARE, 1)
        if worth.any():
            return [int(worth.argmax())]
    better_photo = had and score >= min_score and unasked.max() > _CLEARLY_BETTER * max(had)
    return [int(unasked.argmax())] if better_photo else []


def _gains(origins: np.ndarray, qualities: np.ndarray, asked: np.ndarray, had: list[float]) -> np.ndarray:
    """(V,) what a look at each view would add to those so far. It is not above 0 where that is nothing."""
    is_new = ~asked & ((_nearest_m(origins, asked) >= _SAME_PICTURE_M) | (not had))
    is_kept = qualities > (min(had) if len(had) >= MAX_GLANCES else 0)
    return np.asarray((qualities - _KNOWN_SHARE * max(had, default=0)) * (is_new & is_kept))


class WantedLooks:
    """The views of an object are weighed again only when it has changed, as it does with each look.

    While frames come, every object in view changes with each. So one that wanted nothing is left alone for a while.
    """

    def __init__(self, scene: SceneMap) -> None:
        """The images of the keyframes that the map already has are gone."""
        self._scene, self._first_keyframe = scene, scene.keyframes.count + 1
        self._versions = np.zeros(0, VERSION)
        self._settings: tuple[object, ...] = ()  # under which they were weighed
        self._wanted: dict[int, list[tuple[int, LookRequest]]] = {}  # by id, each with the looks that come before it
        self._settled_until: dict[int, int] = {}  # A keyframe, by id.
        self._urgent: Mapping[int, float] = {}
        self._gains: dict[int, float] = {}  # Of the view that each urgent id wants.

    def _weigh(self, slots: np.ndarray, min_score: float) -> None:
        scene = self._scene
        objects = scene.objects.take(slots)
        rows, views, scores = objects.rows, objects.views, judge(scene, objects).scores.tolist()
        qualities = view_qualities(rows, views) * (views["keyframe"] >= self._first_keyframe) * ~rows["moves"][:, None]
        in_doubt = is_guessed(rows, scene.weights) & (rows["edited_at"] == 0)
        for index in np.flatnonzero((qualities > 0).any(1)):
            object_id = int(rows["id"][index])
            appearance = scene.looks.of.get(object_id, Appearance())
            had = [glance.quality for glance in appearance.glances if glance.names or glance.photo]
            asked = np.array([number in appearance.asked for number in views["keyframe"][index].tolist()])
            known = views["origin"][index], qualities[index], asked, had
            if object_id in self._urgent:
                gains = _gains(*known)
                self._gains[object_id], places = gains.max(), [int(gains.argmax())] if gains.max() > 0 else []
            else:
                places = _next_for_guess(*known, scores[index], min_score) if in_doubt[index] else _best_unasked(*known)
            if not places:
                self._settled_until[object_id] = scene.keyframes.count + _SETTLED_KEYFRAMES
            for looks, place in enumerate(places, len(had)):
                self._wanted.setdefault(object_id, []).append((looks, self._request(object_id, views[index, place])))

    def _request(self, object_id: int, view: np.void) -> LookRequest:
        keyframes, number = self._scene.keyframes, int(view["keyframe"])
        keyframe = keyframes.rows[keyframes.rows["number"].searchsorted(number)]
        camera, stamp_ns = keyframes.cameras[keyframe["camera"]], int(keyframe["stamp_ns"])
        return LookRequest(object_id, number, camera, stamp_ns, tuple(view["pixels"].tolist()))

    def requests(
        self,
        slots: np.ndarray,
        last_keyframe: int,
        min_score: float,
        limit: int | None,
        urgent: Mapping[int, float] = {},
    ) -> list[LookRequest]:
        """For the objects in `slots`, which are in order of id. Those that have had the fewest looks come first.

        Views after `last_keyframe` wait, since a better one may follow. A guess is published from `min_score` on.
        The `urgent` ids need not be in `slots`. They come first, by their urgency times what the look would add.
        """
        if (settings := (min_score, self._scene.labels.wholes)) != self._settings:
            self._settings, self._versions, self._wanted, self._settled_until = settings, np.zeros(0, VERSION), {}, {}
        rows = self._scene.objects.rows
        if urgent or self._urgent:
            slots = np.union1d(slots, np.flatnonzero(self._scene.objects.alive & np.isin(rows["id"], list(urgent))))
            slots = slots[rows["id"][slots].argsort()]
            self._versions["revision"][np.isin(self._versions["id"], list(urgent.keys() ^ self._urgent.keys()))] = -1
            self._settled_until = {key: until for key, until in self._settled_until.items() if key not in urgent}
            self._urgent, self._gains = dict(urgent), {key: self._gains.get(key, 0) for key in urgent}
        slots = slots[rows["first_keyframe"][slots] <= last_keyframe]  # All views of a newer object must wait.
        versions = versions_of(rows, slots)
        turnover = Turnover(self._versions, versions)
        for object_id in self._versions["id"][turnover.is_gone].tolist():
            self._wanted.pop(object_id, None)
        now = self._scene.keyframes.count
        self._settled_until = {key: until for key, until in self._settled_until.items() if last_keyframe < now < until}
        put_off = turnover.is_new & np.isin(versions["id"], list(self._settled_until))
        versions["revision"][put_off] = -1  # So that they still count as changed.
        if len(changed := slots[turnover.is_new & ~put_off]):
            self._weigh(changed, min_score)
        self._versions = versions
        due = [
            (-urgent.get(key, 0) * self._gains.get(key, 0), *entry)
            for key, entries in self._wanted.items()
            for entry in entries
            if entry[1].keyframe <= last_keyframe
        ]
        return [request for *_, request in heapq.nsmallest(len(due) if limit is None else limit, due)]
