// The objects by room, or those that a search finds from the best down. Only the rows near the window exist, so that
// the list is as quick with 10,000 as with 50.

import { colored, counted, element, find, photo, swatch, title } from "page/dom.js";
import { filtered } from "page/filters.js";
import { confirmed, followGraph, objects, rooms, storeyName, storeys } from "page/graph.js";
import { follow, state } from "page/state.js";

const HEADING_PX = 36;
const SPARE_PX = 4000; // Rows exist this far above and below the window.

let hasPhotos, rowPx;
followGraph(() => {
  hasPhotos = objects.some((item) => item.photo);
  rowPx = hasPhotos ? 62 : 46;
});

const compareText = new Intl.Collator("en", { numeric: true }).compare;

/** Each room, and then what is in no room, for each storey. Each group holds its objects by name and score. */
function groupsOfObjects() {
  const inOrder = confirmed.toSorted((a, b) => compareText(a.label.name, b.label.name) || b.score - a.score);
  const members = Map.groupBy(inOrder, (item) => item.room ?? item.storey);
  const roomsByName = rooms.toSorted((a, b) => compareText(a.name, b.name));
  return storeys.flatMap((storey) =>
    [...roomsByName.filter((room) => room.storey === storey), storey].map((key) => ({
      name: key.name ?? (rooms.length ? "in no room" : "objects"),
      color: key.color,
      storey,
      items: members.get(key) ?? [],
    })),
  );
}

function headingElement({ group, count }) {
  const note = [storeys.length > 1 && storeyName(group.storey), counted(count, "object")].filter(Boolean).join(" · ");
  return element(
    "div",
    { class: "heading", "aria-hidden": true },
    group.color && swatch(group.color),
    element("span", { class: "name" }, group.name),
    element("small", {}, note),
  );
}

function rowElement({ item, position, namesRoom }, total) {
  const held = item.relations.find((relation) => relation.subject === item);
  const detail = held
    ? `${held.predicate} ${held.object.label.name}`
    : `${item.size.map((side) => side.toFixed(1)).join(" × ")} m`;
  const details = [!item.confirmed && element("mark", {}, "unconfirmed"), namesRoom && item.room?.name, detail];
  const name = element("div", { class: "name" }, ...title(item));
  const score = item.score.toFixed(2);
  return element(
    "div",
    {
      id: `row-${item.id}`,
      class: "row",
      role: "option",
      "aria-description": [`Score ${score}`, item.room?.name].filter(Boolean).join(", "),
      "aria-posinset": position + 1,
      "aria-setsize": total,
    },
    hasPhotos && element("div", { class: "thumbnail", style: colored(item.label.color) }, photo(item, "")),
    element(
      "div",
      { class: "words" },
      name,
      element("div", { class: "detail" }, ...details.flatMap((part) => (part ? [" · ", part] : [])).slice(1)),
    ),
    element("span", { class: "score", title: "Score" }, score),
  );
}

export class List {
  #box = find("list");
  #groups;
  #entries = []; // Headings and rows from the top. Each has its `top`, its `height` and perhaps its `node`.
  #rows = [];
  #active = null; // The row that the keys are on.
  #filtered = {};
  #pin = null;

  /** `onChoose(id, byKey)` is called for a click or Enter, and `onHover(item)` with the row in hand or null. */
  constructor({ onChoose, onHover }) {
    const rowAt = (event) => this.#rows[event.target.closest(".row")?.getAttribute("aria-posinset") - 1];
    this.#box.addEventListener("click", (event) => rowAt(event) && onChoose(rowAt(event).item.id, false));
    this.#box.addEventListener("pointerover", (event) => onHover(rowAt(event)?.item ?? null));
    for (const leaving of ["pointerleave", "blur"]) this.#box.addEventListener(leaving, () => onHover(null));
    this.#box.addEventListener("keydown", (event) => {
      if (!this.#active || event.altKey || event.metaKey) return;
      const position = this.#positionAfter(event.key);
      if (position !== undefined) {
        this.#activate(this.#rows[Math.max(0, Math.min(position, this.#rows.length - 1))]);
        onHover(this.#active.item);
      } else if (event.key === "Enter" || event.key === " ") onChoose(this.#active.item.id, true);
      else return;
      event.preventDefault();
    });
    this.#box.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(this.#box);
    followGraph(() => (this.#groups = groupsOfObjects()));
    follow(() => this.#update());
  }

  get first() {
    return this.#rows[0]?.item;
  }

  focus() {
    this.#box.focus();
  }

  #positionAfter(key) {
    const page = Math.max(1, Math.floor(this.#box.clientHeight / rowPx));
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    return key in steps ? this.#active.position + steps[key] : undefined;
  }

  #update() {
    const [now, before, isNewPin] = [filtered(), this.#filtered, state.pin !== this.#pin];
    if (now === before && !isNewPin) return;
    const [{ scrollTop }, activeId] = [this.#box, this.#active?.item.id];
    [this.#filtered, this.#pin] = [now, state.pin];
    if (now !== before) this.#layOut(now);
    const rowOf = (id) => this.#rows.find((row) => row.item.id === id);
    const isSameChoice = now.choice === before.choice;
    this.#activate((isNewPin && rowOf(state.pinned?.id)) || (isSameChoice && rowOf(activeId)) || this.#rows[0]);
    if (isSameChoice && !isNewPin) this.#box.scrollTop = scrollTop; // A new graph leaves the user where they were.
  }

  #layOut({ found, answer }) {
    const isRanked = Boolean(answer.text);
    const hasHeadings = !isRanked && (rooms.length > 0 || storeys.length > 1);
    let bottom = 0;
    const add = (entry, height) => {
      this.#entries.push(Object.assign(entry, { top: bottom, height }));
      bottom += height;
      return entry;
    };
    [this.#entries, this.#rows] = [[], []];
    for (const group of isRanked ? [{ items: [...found] }] : this.#groups) {
      const items = group.items.filter((item) => found.has(item));
      if (items.length && hasHeadings) add({ group, count: items.length }, HEADING_PX);
      for (const item of items)
        this.#rows.push(add({ item, position: this.#rows.length, namesRoom: isRanked && rooms.length > 1 }, rowPx));
    }
    this.#box.hidden = !this.#rows.length;
    find("rows").replaceChildren();
    find("rows").style.height = `${bottom}px`;
    this.#box.scrollTop = 0;
  }

  #activate(row) {
    this.#active = row;
    if (!row) return this.#box.removeAttribute("aria-activedescendant");
    const [least, most] = [row.top + rowPx - this.#box.clientHeight, row.position ? row.top : 0];
    this.#box.scrollTop = Math.min(Math.max(this.#box.scrollTop, least), most);
    this.#draw();
    this.#box.setAttribute("aria-activedescendant", row.node.id);
  }

  #draw() {
    const [from, to] = [this.#box.scrollTop - SPARE_PX, this.#box.scrollTop + this.#box.clientHeight + SPARE_PX];
    let previous = null;
    for (const entry of this.#entries) {
      if ((entry.top < from || entry.top > to) && entry !== this.#active) {
        entry.node?.remove();
        entry.node = null;
        continue;
      }
      if (!entry.node) {
        entry.node = entry.item ? rowElement(entry, this.#rows.length) : headingElement(entry);
        Object.assign(entry.node.style, { top: `${entry.top}px`, height: `${entry.height}px` });
        if (previous) previous.after(entry.node);
        else find("rows").prepend(entry.node);
      }
      if (entry.item) {
        entry.node.setAttribute("aria-selected", entry.item === state.pinned);
        entry.node.classList.toggle("active", entry === this.#active);
      }
      previous = entry.node;
    }
  }
}
