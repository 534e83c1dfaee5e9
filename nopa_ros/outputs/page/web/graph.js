// The graph that content.py wrote, with its ids resolved. Lengths are metres, and z is up.
// A served page gets a new one at each save, so what is worked out from it belongs in `followGraph`.

const { Matrix4, Vector3 } = THREE;
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);

/** The map's path for commands, and the id to pin at first. Either may be null. */
export const opening = embedded("opening");

export let frame, labels, storeys, boxEdges, whyEmpty, whyNoRooms, walks, floors, rooms, relations, predicates;
/** Missing in a file. Otherwise the map's `version`, and whether it `isEditable`. */
export let served;
/** All of them, and those that are `confirmed`. The others are shown only while they are found or pinned. */
export let objects, confirmed;
/** x, y and z of each object's 8 corners. A corner's number has bits 4, 2 and 1 for the box's own x, y and z. */
export let corners;
/** x, y and z of each object's points, which start at its `firstPoint`. */
export let points;
/** Each deleted id, with its label if that is known. */
export let deleted;
let byId, heirs, pageFromWorld;
const listeners = [];

function floats(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Float32Array(bytes.buffer);
}

const vectors = (points) => points.map((point) => new Vector3(...point));

/** Points round a storey's floor and rooms. */
export function groundOutline(storey) {
  const parts = [...floors, ...rooms].filter((part) => part.storey === storey);
  return parts.flatMap((part) => part.outline ?? part.polygon);
}

export const cornerOf = (item, corner) => new Vector3().fromArray(corners, 3 * (8 * item.index + corner));
export const cornersOf = (item) => Array.from({ length: 8 }, (_, corner) => cornerOf(item, corner));

/** The object of this id, or the one that took it in, or null. */
export const lookup = (id) => byId.get(heirs.get(id) ?? id) ?? null;

/** The matrix that takes the world to where a storey is drawn, if there is such a storey. */
export const placementOf = (storey) => pageFromWorld[storey] && new Matrix4().set(...pageFromWorld[storey]);

/** Whether a relation says what holds a thing, as `on`, `standing on` and `in` do. These matter most. */
export const holds = (relation) => /(^| )(on|in|inside)$/.test(relation.predicate);

export const storeyName = (storey) => `Storey ${storey}`;

function objectsOf(records) {
  const labelsByName = new Map(labels.map((label) => [label.name, label]));
  const roomsById = new Map(rooms.map((room) => [room.id, room]));
  let pointCount = 0;
  return records.map((record, index) => {
    const [low, high] = [0, 7].map((corner) => cornerOf({ index }, corner));
    const center = low.clone().lerp(high, 0.5);
    const firstPoint = pointCount;
    pointCount += record.pointCount;
    return {
      ...record,
      index,
      firstPoint,
      center,
      top: center.clone().setZ(Math.max(low.z, high.z)),
      radius: low.distanceTo(high) / 2,
      label: labelsByName.get(record.label),
      room: roomsById.get(record.room),
      relations: [],
    };
  });
}

/** Calls the listener now, and after each new graph. `state` is brought up to date only after that. */
export function followGraph(listener) {
  listeners.push(listener);
  listener();
}

export function loadGraph(content) {
  ({ frame, labels, storeys, boxEdges, whyEmpty, whyNoRooms, served, pageFromWorld } = content);
  [heirs, deleted] = [content.merged, content.deleted].map((record) => new Map(Object.entries(record)));
  [corners, points] = [content.corners, content.points].map(floats);
  walks = content.walks.map((walk) => ({ ...walk, points: vectors(walk.points) }));
  floors = content.floors.map((floor) => ({
    ...floor,
    corners: vectors(floor.corners),
    outline: vectors(floor.outline),
  }));
  rooms = content.rooms.map((room) => ({
    ...room,
    polygon: vectors(room.polygon),
    namePlace: new Vector3(...room.namePlace),
  }));
  objects = objectsOf(content.objects);
  confirmed = objects.filter((item) => item.confirmed);
  byId = new Map(objects.map((item) => [item.id, item]));
  relations = content.relations
    .map((record) => ({ ...record, subject: byId.get(record.subject), object: byId.get(record.object) }))
    .sort((a, b) => holds(b) - holds(a) || b.score - a.score);
  for (const relation of relations) {
    for (const item of new Set([relation.subject, relation.object])) item.relations.push(relation);
  }
  predicates = [...new Set(relations.map((relation) => relation.predicate))].sort();
  for (const listener of listeners) listener();
}

loadGraph(embedded("content"));
