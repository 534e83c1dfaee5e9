// Starts the page's parts, and joins them. Each of them follows state.js.

import { reveal, uncover } from "page/camera.js";
import { Card } from "page/card.js";
import { startControls } from "page/controls.js";
import { element, find, say } from "page/dom.js";
import { onChosenStorey } from "page/filters.js";
import { confirmed, floors, followGraph, lookup, objects, rooms, served, walks, whyEmpty } from "page/graph.js";
import { List } from "page/list.js";
import { Picture } from "page/picture.js";
import { Scene } from "page/scene.js";
import { searchEnded } from "page/search.js";
import { followSaves } from "page/server.js";
import { change, isFromLink, state } from "page/state.js";

const NO_WEBGL = [
  "The 3D view needs WebGL 2",
  "This browser has none, or it is turned off. The list and the cards work without it.",
];

const cardCoversList = () => getComputedStyle(find("browser")).visibility === "hidden";

/** Null if there is no way to draw it. */
function startScene() {
  const picture = Picture.on(find("canvas"));
  followGraph(() => {
    const [title, text] = !confirmed.length ? ["This graph has no objects", whyEmpty] : picture ? [] : NO_WEBGL;
    find("notice").replaceChildren(element("h2", {}, title), element("p", {}, text));
    find("notice").hidden = !title;
    const hasThings = [objects, floors, rooms, walks].some((things) => things.length);
    document.querySelector("main").classList.toggle("blank", !picture || !hasThings);
  });
  if (!picture) {
    find("scene").setAttribute("aria-busy", false);
    return null;
  }
  return new Scene(picture, {
    onChoose(item) {
      change({ pin: item?.id ?? null });
      if (item) uncover(item);
    },
  });
}

/** Pins an id that was chosen by name, and shows where its object is. */
function goTo(pin, takesFocus = true) {
  const [opener, item] = [document.activeElement, lookup(pin)];
  change({ pin, storey: !item || onChosenStorey(item) ? state.storey : item.storey });
  if (scene && item) reveal(item);
  if (takesFocus || cardCoversList()) card.focus(opener);
}

async function goToBestMatch() {
  const asked = state.search;
  await searchEnded();
  if (state.search !== asked || !list.first) return;
  goTo(list.first.id);
  if (cardCoversList()) say("outcome", `${find("reply").textContent} ${find("doubts").textContent}`.trim());
}

/** A link may name an object and no view. After a reload or a step back, the camera stays where it was. */
function followLink() {
  if (scene && isFromLink() && state.pinned) (state.pose ? uncover : reveal)(state.pinned);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog[open]")) return;
  const isSearching = event.target === find("search");
  if (event.key === "Escape" && find("layers").open) {
    find("layers").open = false;
    find("layers").firstElementChild.focus();
  } else if (event.key === "Escape" && state.pin !== null) change({ pin: null });
  else if (event.key === "/" && !isSearching && !event.target.matches("#card input")) {
    if (cardCoversList()) change({ pin: null });
    find("search").select();
    find("search").focus();
  } else if (event.key === "ArrowDown" && isSearching) list.focus();
  else if (event.key === "Enter" && isSearching) goToBestMatch();
  else return;
  event.preventDefault();
}

startControls({ onChoose: goTo });
const onHover = (item) => scene?.hover(item);
const card = new Card({ onChoose: goTo, onPreview: onHover });
const list = new List({ onChoose: goTo, onHover });
const scene = startScene();
addEventListener("keydown", onKey);
addEventListener("popstate", followLink);
followLink();
if (served) followSaves();
