// The search, the least score, the storey and the layers, and the words that say what they leave.

import { linkTo } from "page/card.js";
import { counted, element, find, say } from "page/dom.js";
import { filtered } from "page/filters.js";
import { confirmed, deleted, followGraph, frame, predicates, relations, rooms, served } from "page/graph.js";
import { storeyName, storeys, whyNoRooms } from "page/graph.js";
import { isSearchPending } from "page/search.js";
import { change, follow, state } from "page/state.js";

const LAYERS = { labels: "Labels", boxes: "Boxes", points: "Points", floor: "Floor and rooms", path: "Camera path" };

export const relationLayer = (predicate) => `relation:${predicate}`;
export const isShown = (layer) => !state.hidden.includes(layer);

function layerChoice(layer, name) {
  const box = element("input", { type: "checkbox", autocomplete: "off", value: layer });
  box.addEventListener("change", () => {
    const others = state.hidden.filter((other) => other !== layer);
    change({ hidden: box.checked ? others : [...others, layer] });
  });
  return element("label", {}, box, name);
}

function listNote() {
  const { answer, found, matches } = filtered();
  if (found.size) return whyNoRooms && `No rooms: ${whyNoRooms}`;
  if (matches.size) {
    return `The least score${state.storey === null ? " hides" : " and the storey hide"} ${counted(matches.size, "object")}.`;
  }
  if (!answer.text) return "";
  if (answer.ignored) return `No object matches “${answer.text}”. Try a name, a room or an id.`;
  return answer.reply ? "" : `Nothing found: ${answer.whyEmpty}`;
}

function countText() {
  const [{ found }, total] = [filtered(), counted(confirmed.length, "object")];
  const sure = [...found].filter((item) => item.confirmed).length;
  const count = sure === confirmed.length ? total : `${sure.toLocaleString("en")} of ${total}`;
  return sure < found.size ? `${count}, and ${found.size - sure} unconfirmed` : count;
}

/** What the search made of the words. */
function showAnswer({ reply = "", understood = "", notUnderstood = [], ignored = [], failure }) {
  const listed = (words) => words.map((word) => `“${word}”`).join(", ");
  const doubts = [
    failure && `The search failed, so this is only a filter by name: ${failure}.`,
    notUnderstood.length > 0 && `Not understood: ${listed(notUnderstood)}.`,
    ignored.length > 0 && `Ignored: ${listed(ignored)}.`,
  ];
  say("reply", reply);
  say("understood", understood && `Understood: ${understood}`);
  say("doubts", doubts.filter(Boolean).join(" "));
  find("plain-hint").hidden = Boolean(served) || !ignored.length;
}

function showState() {
  if (find("search").value !== state.search) find("search").value = state.search;
  find("score").value = state.score;
  find("storey").value = state.storey ?? "";
  for (const box of find("layer-choices").querySelectorAll("input")) box.checked = isShown(box.value);
  find("clear").hidden = !state.search && !state.score && state.storey === null;
  find("browser").setAttribute("aria-busy", isSearchPending());
  say("score-value", state.score.toFixed(2));
  say("count", isSearchPending() ? "Searching…" : countText());
  say("list-note", listNote());
  showAnswer(filtered().answer);
}

/** A control that is in use is left alone unless it has changed. */
function fill(id, nodes) {
  if (find(id).textContent !== nodes.map((node) => node.textContent).join("")) find(id).replaceChildren(...nodes);
}

function showGraph(onChoose) {
  const totals = [
    rooms.length > 0 && counted(rooms.length, "room"),
    counted(relations.length, "relation"),
    `frame ${frame}`,
  ];
  say("summary", totals.filter(Boolean).join(" · "));
  fill("storey", [new Option("All storeys", ""), ...storeys.map((storey) => new Option(storeyName(storey), storey))]);
  find("storey").hidden = storeys.length < 2;
  fill("layer-choices", [
    ...Object.entries(LAYERS).map(([layer, name]) => layerChoice(layer, name)),
    ...(predicates.length ? [element("h3", {}, "Relations")] : []),
    ...predicates.map((predicate) => layerChoice(relationLayer(predicate), predicate)),
  ]);
  const restorable = served?.isEditable ? [...deleted] : [];
  find("deleted").hidden = !restorable.length;
  say("deleted-count", counted(restorable.length, "deleted object"));
  fill(
    "deleted-links",
    restorable.map(([id, label]) => linkTo(id, `${label} #${id}`, onChoose)),
  );
}

/** `onChoose(id)` is called for a link to a deleted object. */
export function startControls({ onChoose }) {
  followGraph(() => showGraph(onChoose));
  find("refusal").addEventListener("click", () => say("refusal", ""));
  find("search").addEventListener("input", ({ target }) => change({ search: target.value }, "search"));
  find("score").addEventListener("input", ({ target }) => change({ score: target.valueAsNumber }, "score"));
  find("storey").addEventListener("change", ({ target }) =>
    change({ storey: target.value ? Number(target.value) : null }),
  );
  find("clear").addEventListener("click", () => {
    change({ search: "", score: 0, storey: null });
    find("list").focus();
  });
  find("open-help").addEventListener("click", () => find("help").showModal());
  for (const elsewhere of ["pointerdown", "focusin"]) {
    addEventListener(elsewhere, ({ target }) => !find("layers").contains(target) && (find("layers").open = false));
  }
  follow(showState);
}
