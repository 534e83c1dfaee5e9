// The card of the pinned id.

import { corrections, restoration } from "page/corrections.js";
import { copyButton, counted, element, find, photo, say, title } from "page/dom.js";
import { deleted, objects, storeyName, storeys } from "page/graph.js";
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

/** A link to an id. `onChoose(id)` is called for a click. */
export function linkTo(pin, text, onChoose) {
  const link = element("a", { href: addressOf({ pin }) }, text);
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // These open the link in another tab or window.
    event.preventDefault();
    onChoose(pin);
  });
  return link;
}

function relationLine(relation, item, onChoose) {
  const isSubject = relation.subject === item;
  const other = isSubject ? relation.object : relation.subject;
  const link = linkTo(other.id, `${other.label.name} #${other.id}`, onChoose);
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

function photoButton(item) {
  const alt = `Photo of the ${item.label.name}`;
  const button = element("button", { class: "photo", title: "Enlarge the photo" }, photo(item, alt));
  button.addEventListener("click", () => {
    find("enlarged-title").replaceChildren(...title(item));
    find("enlarged-photo").replaceChildren(photo(item, alt));
    find("enlarged").showModal();
  });
  return button;
}

function note({ pin, pinned }) {
  if (!pinned && deleted.has(pin)) return "This object was deleted by hand.";
  if (!pinned) return "This map has no such object. It may have been removed, or belong to another map.";
  const notes = [
    pinned.id !== pin && `#${pin} was merged into this object.`,
    !pinned.confirmed && "Unconfirmed: it was seen, but is too doubtful to be in the graph.",
  ];
  return notes.filter(Boolean).join(" ");
}

export class Card {
  #box = find("card");
  #shown = { pin: null };
  #subject = null; // While it stays the same, a new graph leaves what the user is typing.
  #opener = null; // What had the focus before the card took it.

  /** `onChoose(id)` is called for a link, and `onPreview(item)` with the other part of a merge, or null. */
  constructor({ onChoose, onPreview }) {
    find("close").addEventListener("click", () => change({ pin: null }));
    copyButton(find("copy-link"), () => `${new URL(addressOf({ pin: state.pinned?.id ?? state.pin }), location)}`);
    find("enlarged").addEventListener("click", () => find("enlarged").close());
    follow(() => (state.pin !== this.#shown.pin || objects !== this.#shown.objects) && this.#show(onChoose, onPreview));
  }

  /** Takes the focus, which returns to the opener when the card closes. */
  focus(opener) {
    if (opener.isConnected && !this.#box.contains(opener)) this.#opener = opener;
    this.#box.focus();
  }

  #show(onChoose, onPreview) {
    const [{ pin, pinned: item }, focused] = [state, document.activeElement];
    const [hadFocus, isOpen, isOther] = [this.#box.contains(focused), pin !== null, pin !== this.#shown.pin];
    this.#shown = { pin, objects };
    this.#box.hidden = !isOpen;
    document.body.classList.toggle("has-card", isOpen);
    const parts = item ? [item.photo && photoButton(item), facts(item), relationList(item, onChoose)] : [];
    find("card-title").replaceChildren(...(item ? title(item) : [`${deleted.get(pin) ?? ""} #${pin}`]));
    find("card-body").replaceChildren(...parts.filter(Boolean));
    say("card-note", note(state));

    const subject = JSON.stringify([pin, item?.id, item?.firstSeenMs, deleted.has(pin)]);
    if (subject !== this.#subject) {
      const form = item ? corrections(() => state.pinned, onPreview) : deleted.has(pin) && restoration(pin);
      find("corrections").replaceChildren(...[form].filter(Boolean));
      this.#subject = subject;
    }
    if (isOther) {
      say("outcome", "");
      this.#box.scrollTop = 0;
    }
    if (hadFocus && !isOpen) (this.#opener ?? find("list")).focus();
    else if (hadFocus && (isOther || !focused.isConnected)) this.#box.focus();
  }
}
