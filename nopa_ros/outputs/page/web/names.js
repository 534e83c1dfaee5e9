// What could be named in the scene, and where. A label is `of` something, and has a `kind`, a `text`, a `place`, and
// the `spots` round that place that it may take. layout.js chooses among them.

import { isShown } from "page/controls.js";
import { onChosenStorey } from "page/filters.js";
import { cornersOf, groundOutline, rooms, storeyName, storeys } from "page/graph.js";
import { state } from "page/state.js";

const { clamp } = THREE.MathUtils;

const [MOST_OBJECTS, MOST_ROOMS, MOST_CAPTIONS] = [250, 40, 25]; // Tried in a frame.
const SPECK_RADIUS_PX = 8; // Among more objects than are tried, smaller ones go unnamed.
const LEAST_ROOM_PX = 50; // So does a narrower room.
const CAPTIONED_RADIUS_PX = 48; // Between smaller objects, a caption would hide what it is about.
const SMALL_RADIUS_PX = 24; // A label would hide a smaller object, and so goes above all of it.
// In a close view of few objects every label insists, so that even things at the very same place are all named.
const [FEW_OBJECTS, CLOSE_SPAN_M] = [40, 3];

/** Spots are in the label's own widths across, and its own heights down. */
const spots = (columns, rows) => rows.flatMap((down) => columns.map((across) => ({ across, down })));
const NEAR_SPOTS = [...spots([0, 0.5, -0.5], [-0.65, 0.65]), ...spots([0, 0.5, -0.5], [-1.65])];
const ALL_SPOTS = [
  ...NEAR_SPOTS,
  ...spots([0, 1.1, -1.1], [-0.65, 0.65, -1.65, 1.65, -2.65, 2.65, -3.65, 3.65, -4.65]),
];
const CAPTION_SPOTS = spots([0, 0.7, -0.7], [0, 1, -1]);
const GROUND_SPOTS = spots([0], [0, 0.7, -0.7]); // Farther off, a room's name could lie in another room.

/** A label that `insists` goes far from its object, or over an arrow, rather than not at all. */
export function objectLabel(view, item, insists) {
  const { x, y: topY } = view.project(item.top);
  const y = item.radius * view.pxPerM < SMALL_RADIUS_PX ? view.bounds(cornersOf(item)).top : topY;
  // A large object whose top is out of the picture is named at the picture's edge.
  const place = { x: clamp(x, 0, view.width), y: clamp(y, 0, view.height) };
  const { name, color } = item.label;
  return {
    of: item,
    kind: "object",
    text: item.confirmed ? name : `${name} (unconfirmed)`,
    color,
    place,
    spots: insists ? ALL_SPOTS : NEAR_SPOTS,
    insists,
  };
}

function objectLabels(view, sights) {
  const lit = sights.filter((sight) => sight.lit && (sight.inFocus || view.shows(view.project(sight.item.top))));
  const isCrowded = lit.length > MOST_OBJECTS && view.pose.span > CLOSE_SPAN_M;
  const isRoomy = lit.length <= FEW_OBJECTS && view.pose.span < CLOSE_SPAN_M;
  const worth = ({ item, inFocus }) => 4 * (item === state.pinned) + 2 * inFocus + item.score;
  return lit
    .filter((sight) => !isCrowded || sight.inFocus || sight.radiusPx > SPECK_RADIUS_PX)
    .sort((a, b) => worth(b) - worth(a))
    .slice(0, MOST_OBJECTS)
    .map(({ item, inFocus }) => ({ ...objectLabel(view, item, inFocus || isRoomy), inFocus }));
}

const centred = (of, kind, text, place) => ({ of, kind, text, place, spots: GROUND_SPOTS, insists: true });

function captions(view, arrows) {
  const isLarge = ({ subject, object }) => Math.max(subject.radius, object.radius) * view.pxPerM > CAPTIONED_RADIUS_PX;
  return arrows
    .filter(({ relation, middle, inFocus }) => view.shows(middle) && (inFocus || isLarge(relation)))
    .slice(0, MOST_CAPTIONS)
    .map(({ relation, middle, inFocus }) => ({
      ...centred(relation, "relation", relation.predicate, middle),
      spots: CAPTION_SPOTS,
      inFocus,
    }));
}

function roomLabels(view) {
  const isWide = ({ left, right }) => right - left > LEAST_ROOM_PX;
  return rooms
    .filter((room) => isShown("floor") && onChosenStorey(room))
    .map((room) => centred(room, "room", room.name, view.project(room.namePlace)))
    .filter((label) => view.shows(label.place) && isWide(view.bounds(label.of.polygon)))
    .slice(0, MOST_ROOMS);
}

/** Each of several storeys is named under its nearest corner. */
function storeyLabels(view) {
  const lower = (a, b) => (a.y > b.y ? a : b);
  return storeys
    .filter((storey) => storeys.length > 1 && onChosenStorey({ storey }))
    .map((storey) => {
      const places = groundOutline(storey).map((point) => view.project(point));
      return centred(storey, "storey", storeyName(storey), places.reduce(lower, { x: 0, y: -Infinity }));
    })
    .filter((label) => view.shows(label.place));
}

/** The most important first. */
export function wantedLabels(view, sights, arrows) {
  if (!isShown("labels")) return [];
  const [ofObjects, ofRelations] = [objectLabels(view, sights), captions(view, arrows)];
  return [
    ...[...ofObjects, ...ofRelations].filter((label) => label.inFocus),
    ...storeyLabels(view),
    ...roomLabels(view),
    ...[...ofRelations, ...ofObjects].filter((label) => !label.inFocus),
  ];
}
