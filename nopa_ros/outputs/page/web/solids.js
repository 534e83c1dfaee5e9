// The objects' boxes and points in WebGL. All share a few buffers, and each frame lists the parts of them to draw.

import { isShown } from "page/controls.js";
import { boxEdges, corners, objects, points } from "page/graph.js";
import { attribute, painted } from "page/paint.js";

const { BufferGeometry, Color, DynamicDrawUsage, Group, LineBasicMaterial, LineSegments, MathUtils } = THREE;
const { Mesh, MeshBasicMaterial, Points, PointsMaterial } = THREE;

// Two triangles for each face, by the numbers of the corners, anticlockwise from outside.
const BOX_FACES = [
  [0, 1, 3, 2],
  [4, 6, 7, 5],
  [0, 4, 5, 1],
  [2, 3, 7, 6],
  [0, 2, 6, 4],
  [1, 5, 7, 3],
].flatMap(([a, b, c, d]) => [a, b, c, a, c, d]);
const FOOT_BRIGHTNESS = 0.7; // A box is darker at its foot, which shows which way up it is.
const DIMMED_COLOR = "#4a5365";
// An object with a smaller radius than the first is a dot, and with less than the second it is a bare outline.
const [DOT_PX, OUTLINE_PX] = [3.5, 8];
const POINT_M = 0.022;

/** One drawing of parts of some objects. `vertices` holds the positions and the colours for them all. */
class Batch {
  constructor(layer, Drawing, Material, vertices, options) {
    const geometry = new BufferGeometry()
      .setAttribute("position", vertices.position)
      .setAttribute("color", vertices.color);
    geometry.setIndex(attribute(new Uint32Array(vertices.mostIndices), 1).setUsage(DynamicDrawUsage));
    this.drawing = painted(layer, Drawing, geometry, Material, { vertexColors: !options.color, ...options });
    this.count = 0;
  }

  /** Adds the vertices at these offsets from the first. */
  add(first, offsets) {
    const { array } = this.drawing.geometry.index;
    for (const offset of offsets) array[this.count++] = first + offset;
  }

  addRun(first, count) {
    const { array } = this.drawing.geometry.index;
    for (let offset = 0; offset < count; offset++) array[this.count++] = first + offset;
  }

  /** Hands over what was added, and starts anew. */
  flush() {
    const { geometry } = this.drawing;
    this.drawing.visible = this.count > 0;
    geometry.setDrawRange(0, this.count);
    geometry.index.clearUpdateRanges();
    geometry.index.addUpdateRange(0, this.count);
    geometry.index.needsUpdate = true;
    this.count = 0;
  }
}

/** Positions with their objects' colours. An object has `countOf(item)` of them, each of some brightness. */
function verticesOf(positions, countOf, brightnessOf = () => 1) {
  const colors = new Float32Array(positions.length);
  let next = 0;
  for (const item of objects) {
    const { r, g, b } = new Color(item.label.color);
    for (let vertex = 0; vertex < countOf(item); vertex++) {
      for (const part of [r, g, b]) colors[next++] = part * brightnessOf(vertex);
    }
  }
  return { position: attribute(positions, 3), color: attribute(colors, 3), mostIndices: positions.length / 3 };
}

export class Solids {
  group = new Group();
  #batches;

  constructor() {
    const boxes = verticesOf(
      corners,
      () => 8,
      (corner) => (corner % 2 ? 1 : FOOT_BRIGHTNESS),
    );
    const faces = { ...boxes, mostIndices: BOX_FACES.length * objects.length };
    const edges = { ...boxes, mostIndices: boxEdges.length * objects.length };
    const centers = verticesOf(new Float32Array(objects.flatMap((item) => item.center.toArray())), () => 1);
    const cloud = verticesOf(points, (item) => item.pointCount);
    const dots = (layer, vertices, options) =>
      new Batch(layer, Points, PointsMaterial, vertices, { sizeAttenuation: false, ...options });
    this.#batches = {
      faces: new Batch("faces", Mesh, MeshBasicMaterial, faces, { opacity: 0.2 }),
      edges: new Batch("edges", LineSegments, LineBasicMaterial, edges, {}),
      points: dots("points", cloud, { opacity: 0.9 }),
      dots: dots("points", centers, { size: DOT_PX }),
      dimmedEdges: new Batch("dimmed", LineSegments, LineBasicMaterial, edges, { color: DIMMED_COLOR }),
      dimmedPoints: dots("dimmed", cloud, { size: 1.5, color: DIMMED_COLOR }),
      dimmedDots: dots("dimmed", centers, { size: 2, color: DIMMED_COLOR }),
    };
    this.group.add(...Object.values(this.#batches).map((batch) => batch.drawing));
  }

  update(view, sights) {
    const batches = this.#batches;
    const [hasBoxes, hasPoints] = [isShown("boxes"), isShown("points")];
    for (const { item, radiusPx, lit } of hasBoxes || hasPoints ? sights : []) {
      if (radiusPx < (hasBoxes ? DOT_PX : OUTLINE_PX)) {
        (lit ? batches.dots : batches.dimmedDots).addRun(item.index, 1);
        continue;
      }
      if (hasBoxes) (lit ? batches.edges : batches.dimmedEdges).add(8 * item.index, boxEdges);
      if (radiusPx < OUTLINE_PX) continue;
      if (hasBoxes && lit) batches.faces.add(8 * item.index, BOX_FACES);
      if (hasPoints) (lit ? batches.points : batches.dimmedPoints).addRun(item.firstPoint, item.pointCount);
    }
    batches.points.drawing.material.size = MathUtils.clamp(POINT_M * view.pxPerM, 1, 4);
    for (const batch of Object.values(batches)) batch.flush();
  }
}
