// The part of the scene that WebGL draws.

import { followGraph } from "page/graph.js";
import { Ground } from "page/ground.js";
import { Solids } from "page/solids.js";

const { LinearSRGBColorSpace, Matrix4, OrthographicCamera, Scene, WebGLRenderer } = THREE;

const DEPTH_M = 1e6; // Nothing is too near or too far to be drawn.
const MOST_PIXEL_RATIO = 2; // WebGL's lines are one device pixel wide, and would be too thin at more.

export class Picture {
  #renderer;
  #camera = new OrthographicCamera();
  #scene = new Scene();
  #ground;
  #solids;
  #size = "";
  ready; // Resolves once the newest graph can be drawn whole.

  constructor(context) {
    this.#renderer = new WebGLRenderer({ canvas: context.canvas, context });
    this.#renderer.outputColorSpace = LinearSRGBColorSpace;
    this.#renderer.setClearColor(getComputedStyle(document.body).getPropertyValue("--ground"));
    followGraph(() => this.#build());
  }

  #build() {
    // WebGL's memory is not collected as garbage.
    this.#scene.traverse(({ geometry, material }) =>
      [geometry, material, material?.map].forEach((part) => part?.dispose()),
    );
    [this.#ground, this.#solids] = [new Ground(), new Solids()];
    this.#scene.clear().add(this.#ground.group, this.#solids.group);
    this.ready = this.#ground.ready;
  }

  /** Null if the browser has no WebGL 2. */
  static on(canvas) {
    const context = canvas.getContext("webgl2", { antialias: true, depth: false });
    return context && new Picture(context);
  }

  draw(view, sights) {
    const size = [view.width, view.height, Math.min(devicePixelRatio, MOST_PIXEL_RATIO)];
    if (`${size}` !== this.#size) this.#renderer.setDrawingBufferSize(...size);
    this.#size = `${size}`;

    const [right, top] = [view.width, view.height].map((px) => px / 2 / view.pxPerM);
    Object.assign(this.#camera, { left: -right, right, top, bottom: -top, near: -DEPTH_M, far: DEPTH_M });
    this.#camera.position.copy(view.target);
    this.#camera.setRotationFromMatrix(new Matrix4().makeBasis(view.right, view.up, view.toEye));
    this.#camera.updateProjectionMatrix();

    this.#ground.update();
    this.#solids.update(view, sights);
    this.#renderer.render(this.#scene, this.#camera);
  }
}
