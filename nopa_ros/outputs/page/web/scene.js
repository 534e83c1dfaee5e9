// The scene as a whole. It is drawn only when something has changed, and is `aria-busy` until then.

import { chosenView, shownView } from "page/camera.js";
import { find } from "page/dom.js";
import { filtered } from "page/filters.js";
import { startGestures } from "page/gestures.js";
import { followGraph } from "page/graph.js";
import { Labels } from "page/labels.js";
import { drawArrows, drawOutlines, drawRuler } from "page/marks.js";
import { objectsAt, relationsIn, sightsIn } from "page/sights.js";
import { follow, state } from "page/state.js";

const [MOUSE_RADIUS_PX, FINGER_RADIUS_PX] = [6, 14];
const LEAST_RELATED_RADIUS_PX = 12; // Between smaller objects, an arrow would be larger than what it joins.

export class Scene {
  #box = find("scene");
  #picture;
  #labels = new Labels();
  #view = null; // As last drawn, with the sights in it.
  #sights = [];
  #hovered = null;
  #lastClick = null;
  #isStale = true; // Otherwise only the hovered object has changed, which WebGL does not show.
  #isWaiting = false; // For a frame.

  /** `onChoose(item)` is called for a click, with null if it hits nothing. */
  constructor(picture, { onChoose }) {
    this.#picture = picture;
    startGestures({
      onClick: (place, isFinger) => onChoose(this.#clicked(place, isFinger ? FINGER_RADIUS_PX : MOUSE_RADIUS_PX)),
      onHover: (place) => {
        const [item = null] = place ? this.#objectsAt(place, MOUSE_RADIUS_PX) : [];
        this.#box.classList.toggle("pointing", item !== null);
        this.hover(item);
      },
    });
    const redraw = () => {
      this.#isStale = true;
      this.#requestFrame();
    };
    follow(redraw);
    follow(() => find("top").setAttribute("aria-pressed", chosenView().isFromAbove));
    const resizes = new ResizeObserver(redraw);
    for (const id of ["scene", "card", "layer-choices"]) resizes.observe(find(id));
    find("canvas").addEventListener("webglcontextrestored", redraw);
    followGraph(() => {
      this.#hovered = null;
      picture.ready.then(redraw);
    });
  }

  hover(item) {
    if (item === this.#hovered) return;
    this.#hovered = item;
    this.#requestFrame();
  }

  #objectsAt(place, radiusPx) {
    if (!this.#view) return [];
    const labelled = this.#labels.objectAt(place);
    return labelled ? [labelled] : objectsAt(this.#view, this.#sights, place, radiusPx);
  }

  /** Another click at the same place means the object behind the pinned one. */
  #clicked(place, radiusPx) {
    const [items, last] = [this.#objectsAt(place, radiusPx), this.#lastClick];
    const isRepeat = last && Math.hypot(place.x - last.x, place.y - last.y) < radiusPx;
    this.#lastClick = place;
    return items[isRepeat ? (items.indexOf(state.pinned) + 1) % items.length : 0] ?? null;
  }

  #requestFrame() {
    if (!this.#isWaiting) this.#picture.ready.then(() => requestAnimationFrame(() => this.#draw()));
    this.#isWaiting = true;
    this.#box.setAttribute("aria-busy", true);
  }

  #draw() {
    if (this.#isStale) {
      const { view, isGliding } = shownView();
      [this.#view, this.#sights, this.#isStale] = [view, sightsIn(view), isGliding];
      this.#picture.draw(view, this.#sights);
      drawRuler(view);
      const { found, present } = filtered();
      if (!present.has(this.#hovered)) this.#hovered = null;
      find("out-of-view").hidden = !found.size || isGliding || this.#sights.some((sight) => found.has(sight.item));
      const arrows = drawArrows(view, relationsIn(this.#sights, LEAST_RELATED_RADIUS_PX));
      this.#labels.layOut(view, this.#sights, arrows);
    }
    drawOutlines(this.#view, this.#hovered);
    this.#labels.draw(this.#hovered);
    this.#isWaiting = false;
    if (this.#isStale) this.#requestFrame();
    else this.#box.setAttribute("aria-busy", false);
  }
}
