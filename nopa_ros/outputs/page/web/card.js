// The card of the pinned object.

import { counted, element, find, photo, title } from "page/dom.js";
import { storeyName, storeys } from "page/graph.js";
import { addressOf, change, follow, state } from "page/state.js";

// An earlier stamp is no date: it counts from the start of a simulation, or from when the robot was switched on.
const FIRST_DATE_MS = Date.UTC(2000, 0);
const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

const moment = (stampMs) =>
  stampMs < FIRST_DATE_MS ? `at ${(stampMs / 1000).toFixed(1)} s` : dateFormat.format(stampMs);
const metres = (lengths, between) => `${lengths.map((length) => length.toFixed(2)).join(between)}\u00a0m`;

function facts(item) {
  const hasTimes = item.lastSeenMs > 0;
  const rows = [
    ["Score", item.score.toFixed(2)],
    ["Size", metres(item.size, " × ")],
    ["Room", item.room?.name],
    ["Storey", storeys.length > 1 && storeyName(item.storey)],
    ["Position", metres(item.position, ", ")],
    ["Seen", item.sightings > 0 && counted(item.sightings, "time")],
    ["First", hasTimes && moment(item.firstSeenMs)],
    ["Last", hasTimes && moment(item.lastSeenMs)],
  ];
  const known = rows.filter(([, value]) => value);
  return element("dl", {}, ...known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

function relationLine(relation, item, onChoose) {
  const isSubject = relation.subject === item;
  const other = isSubject ? relation.object : relation.subject;
  const link = element(
    "a",
    { href: addressOf({ pinned: other, hidden: [], storey: null, pose: null }) },
    `${other.label.name} #${other.id}`,
  );
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // These open the link in another tab or window.
    event.preventDefault();
    onChoose(other);
  });
  const predicate = element("b", {}, relation.predicate);
  const words = isSubject ? [predicate, " ", link] : [link, " ", predicate, " this"];
  return element(
    "li",
    {},
    element("span", {}, ...words),
    element("small", { title: `Score; ${relation.source}` }, relation.score.toFixed(2)),
  );
}

function relationList(item, onChoose) {
  const lines = item.relations.map((relation) => relationLine(relation, item, onChoose));
  const heading = element("h3", {}, lines.length ? "Relations" : "No relations");
  return element("div", { class: "relations" }, heading, lines.length > 0 && element("ul", {}, ...lines));
}

export class Card {
  #box = find("card");
  #item = null;
  #opener = null; // What had the focus before the card took it.

  /** `onChoose(item)` is called for a link. */
  constructor({ onChoose }) {
    find("close").addEventListener("click", () => change({ pinned: null }));
    follow(() => state.pinned !== this.#item && this.#show(state.pinned, onChoose));
  }

  /** Takes the focus, which returns to the opener when the card closes. */
  focus(opener) {
    if (opener.isConnected && !this.#box.contains(opener)) this.#opener = opener;
    this.#box.focus();
  }

  #show(item, onChoose) {
    const hadFocus = this.#box.contains(document.activeElement);
    this.#item = item;
    this.#box.hidden = !item;
    document.body.classList.toggle("has-card", Boolean(item));
    if (item) {
      const parts = [photo(item, `Photo of the ${item.label.name}`), facts(item), relationList(item, onChoose)];
      find("card-title").replaceChildren(...title(item));
      find("card-body").replaceChildren(...parts.filter(Boolean));
      this.#box.scrollTop = 0;
    }
    if (hadFocus) (item ? this.#box : (this.#opener ?? find("list"))).focus();
  }
}
