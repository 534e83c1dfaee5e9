// Where the camera is, and the moves that buttons and choices make. No filter ever moves it.

import { find } from "page/dom.js";
import { filtered, onChosenStorey } from "page/filters.js";
import { confirmed, cornersOf, followGraph, groundOutline, storeys, walks } from "page/graph.js";
import { change, moveCamera, state } from "page/state.js";
import { View } from "page/view.js";

const MARGIN_PX = 24;
const LABEL_ROOM_PX = 24;
const [LEAST_RADIUS_PX, REVEALED_RADIUS_PX] = [10, 40]; // An object that is smaller than the first grows to the second.
const CLEARLY_LONGER = 1.2;
const GLIDE_MS = 300;
const prefersNoMotion = matchMedia("(prefers-reduced-motion: reduce)");

const scene = find("scene");
let home = null;
let glide = null;

/** An element's rectangle in the picture. */
export function rectangleOf(node) {
  const [{ left, top, right, bottom }, origin] = [node.getBoundingClientRect(), scene.getBoundingClientRect()];
  return { left: left - origin.left, top: top - origin.top, right: right - origin.left, bottom: bottom - origin.top };
}

/** The part of the picture that is clear of the tools, and of the card if that is asked. */
function clearArea(avoidsCard) {
  const card = rectangleOf(find("card"));
  const right = avoidsCard && card.left > 0 ? card.left - MARGIN_PX : rectangleOf(find("zoom")).left;
  const top = Math.min(rectangleOf(find("tools")).bottom + LABEL_ROOM_PX, scene.clientHeight / 2);
  return { left: MARGIN_PX, top, right, bottom: scene.clientHeight - MARGIN_PX };
}

/** The points that outline some objects and the ground of some storeys, or else the camera's path. */
function outline(items, someStoreys) {
  const points = [...[...items].flatMap(cornersOf), ...someStoreys.flatMap(groundOutline)];
  return points.length ? points : [new THREE.Vector3(), ...walks.flatMap((walk) => walk.points)];
}

let everything, slanted, fromAbove;
followGraph(() => {
  [everything, home] = [outline(confirmed, storeys), null];
  // Both kinds of view have the map's longer side across the picture.
  const size = new THREE.Box3().setFromPoints(everything).getSize(new THREE.Vector3());
  const yaw = size.y > CLEARLY_LONGER * size.x ? 90 : 0;
  [slanted, fromAbove] = [
    { yaw: yaw - 25, pitch: 48 },
    { yaw, pitch: 90 },
  ];
});

/** The view before the user has moved the camera. It depends only on the whole graph and the picture's size. */
function homeView() {
  const [width, height] = [scene.clientWidth, scene.clientHeight];
  if (home?.width !== width || home?.height !== height) {
    const start = new View({ x: 0, y: 0, z: 0, span: 1, ...slanted }, width, height);
    home = start.fitted(everything, clearArea(false));
  }
  return home;
}

/** Where the camera is, or is gliding to. */
export const chosenView = () => (state.pose ? new View(state.pose, scene.clientWidth, scene.clientHeight) : homeView());

/** What to draw now, and whether another frame must follow. */
export function shownView() {
  const share = glide && glide.to === state.pose ? (performance.now() - glide.startMs) / GLIDE_MS : 1;
  if (share >= 1) return { view: chosenView(), isGliding: false };
  return { view: chosenView().towards(glide.from, 1 - THREE.MathUtils.smoothstep(share, 0, 1)), isGliding: true };
}

function glideTo({ pose }, go) {
  glide = prefersNoMotion.matches ? null : { from: shownView().view, to: pose, startMs: performance.now() };
  go(pose);
}

const step = (pose) => change({ pose });

/** Fits all that is listed. The ground counts too, unless the user is looking for something. */
function fitting(view) {
  const { found } = filtered();
  const isSearching = state.search.trim() !== "" && found.size > 0;
  const ground = isSearching ? [] : storeys.filter((storey) => onChosenStorey({ storey }));
  const points = outline(found.size ? found : confirmed, ground);
  return view.fitted(points, clearArea(true));
}

export const fitAll = () => glideTo(fitting(chosenView()), step);
export const zoom = (factor) => glideTo(chosenView().zoomed(factor), moveCamera);

/** A view of everything stays one. A closer view keeps its place and its scale. */
export function toggleTopView() {
  const view = chosenView();
  const turned = view.with(view.isFromAbove ? slanted : fromAbove);
  const isOverview = !state.pose || view.pose.span > 0.99 * fitting(view).pose.span;
  glideTo(isOverview ? fitting(turned) : turned, step);
}

/** The card may yet grow, so all that is below it counts too. */
function isUnderCard(box) {
  const card = rectangleOf(find("card"));
  return card.left > 0 && box.right > card.left - MARGIN_PX / 2;
}

/** Brings an object into plain sight, if it is not. */
export function reveal(item) {
  const [view, area, corners] = [chosenView(), clearArea(true), cornersOf(item)];
  const { x, y } = view.project(item.top);
  const radiusPx = Math.max(item.radius, 0.05) * view.pxPerM;
  const isTiny = radiusPx < LEAST_RADIUS_PX;
  const isInArea = x > area.left && x < area.right && y > area.top - LABEL_ROOM_PX && y < area.bottom;
  if (!isTiny && isInArea) return uncover(item);
  const widestSpan = view.fitted(corners, area).pose.span;
  const span = isTiny ? (view.pose.span * radiusPx) / REVEALED_RADIUS_PX : view.pose.span;
  glideTo(view.with({ span: Math.max(span, widestSpan) }).centred(corners, area), moveCamera);
}

/** Slides all of an object out from under the card, or zooms out if it is too wide for that. */
export function uncover(item) {
  const [view, area, corners] = [chosenView(), clearArea(true), cornersOf(item)];
  const box = view.bounds(corners);
  if (!isUnderCard(box)) return;
  const isTooWide = box.right - box.left > area.right - area.left;
  glideTo(isTooWide ? view.fitted(corners, area) : view.moved(area.right - box.right, 0), moveCamera);
}
