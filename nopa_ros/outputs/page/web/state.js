// All that the user has chosen. It is kept in the address, and the controls and the scene are drawn from it alone,
// so back, forward, reload and a copied link all show the same thing.

import { find } from "page/dom.js";
import { loadGraph, lookup, opening, placementOf, storeys } from "page/graph.js";

const { MathUtils, Vector3 } = THREE;

const POSE_FIELDS = ["x", "y", "z", "yaw", "pitch", "span"];
// Browsers limit how often an address may change, so a moving camera is written only once it rests.
const REST_MS = 200;
const OWN_STEP = "own"; // Marks the history's entries that the page wrote, as against links and typed addresses.

export const isFromLink = () => history.state !== OWN_STEP;
const knownStorey = (name) => (storeys.length > 1 ? (storeys.find((storey) => `${storey}` === name) ?? null) : null);

function parsePose(text) {
  const numbers = (text ?? "").split("_").map(parseFloat);
  if (numbers.length !== POSE_FIELDS.length || !numbers.every(Number.isFinite)) return null;
  return Object.fromEntries(POSE_FIELDS.map((field, index) => [field, numbers[index]]));
}

function fromAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const score = Math.round(20 * Number(fields.get("score"))) / 20; // The slider has 20 steps.
  return {
    search: (fields.get("search") ?? "").slice(0, find("search").maxLength),
    score: score > 0 ? Math.min(score, 1) : 0,
    storey: knownStorey(fields.get("storey")),
    pin: location.hash || !isFromLink() ? (/^#?(-?\d{1,19})$/.exec(fields.get("pin"))?.[1] ?? null) : opening.pin,
    hidden: fields.getAll("hide"), // names of layers
    pose: parsePose(fields.get("view")), // null until the user moves the camera
  };
}

export function addressOf({ search, score, storey = null, pin, hidden = [], pose = null }) {
  const fields = [
    ["search", search || null],
    ["score", score || null],
    ["storey", storey],
    ["pin", pin],
    ...hidden.map((layer) => ["hide", layer]),
    ["view", pose && POSE_FIELDS.map((field) => Number(pose[field].toFixed(4))).join("_")],
  ];
  return `#${new URLSearchParams(fields.filter(([, value]) => value !== null))}`;
}

/** `pin` is any id, and `pinned` is the object that it leads to, or null. */
const resolved = (choices) => ({ ...choices, pinned: lookup(choices.pin) });

export let state = resolved(fromAddress());
const listeners = [];
let lastEdit = null;
let restTimer = null;

/** Calls the listener now, and after each change. */
export function follow(listener) {
  listeners.push(listener);
  listener();
}

export function redraw() {
  for (const listener of listeners) listener();
}

function become(next) {
  state = resolved(next);
  redraw();
}

function write() {
  clearTimeout(restTimer);
  restTimer = null;
  history.replaceState(OWN_STEP, "", addressOf(state));
}

/** Takes a step that Back undoes. Steps in a row with the same `edit`, such as the letters of a word, are one. */
export function change(choices, edit = null) {
  const next = { ...state, ...choices };
  if (addressOf(next) === addressOf(state)) return;
  if (restTimer) write();
  if (edit && edit === lastEdit) history.replaceState(OWN_STEP, "", addressOf(next));
  else history.pushState(OWN_STEP, "", addressOf(next));
  lastEdit = edit;
  become(next);
}

/** Moves the camera within the present step. */
export function moveCamera(pose) {
  clearTimeout(restTimer);
  restTimer = setTimeout(write, REST_MS);
  become({ ...state, pose });
}

/** Each graph has a frame of its own in the page, and the camera stays where it was in the world. */
export function takeGraph(content) {
  const storey = state.pinned?.storey ?? state.storey ?? storeys[0];
  const before = placementOf(storey);
  loadGraph(content);
  const shift = state.pose && placementOf(storey)?.multiply(before.invert());
  let { pose } = state;
  if (shift) {
    const turned = new Vector3(1, 0, 0).transformDirection(shift);
    const yaw = pose.yaw + MathUtils.radToDeg(Math.atan2(turned.y, turned.x));
    pose = { ...pose, ...new Vector3(pose.x, pose.y, pose.z).applyMatrix4(shift), yaw };
  }
  become({ ...state, pose, storey: knownStorey(`${state.storey}`) });
  write();
}

addEventListener("popstate", () => {
  clearTimeout(restTimer);
  restTimer = lastEdit = null;
  become(fromAddress());
});
