// The picture on its canvas: zoom, pan, the wipe. A zoom of 1 is one pixel of the display.
import { clamp } from "numbers";
import { followPointers, followSize, pointOf } from "pointers";

const ZOOMS = [1, 2, 3, 4, 6, 8, 12, 16, 32];
const GAP = 4;
const LEAST_IN_VIEW = 40;

class Stage {
  zoom = null; // null fits the picture
  centre = [0.5, 0.5]; // the point of the picture that is in the middle, in shares of its size
  // A zoom about a pointer may leave a gap at an edge, as only so can its pixel stay where it is.
  mayLeaveGap = false;
  wipe = 0.5;
  scene = null; // {mode, pictures, size, pixelAspect}
  #drawn = [];

  constructor(canvas, onChange) {
    this.canvas = canvas;
    this.onChange = onChange;
    followSize(canvas, () => {
      this.#drawn = [];
      onChange();
    });
    followPointers(canvas, (point, event) => this.#press(point, event), (from, to, factor) => this.#pinch(from, to, factor));
    canvas.addEventListener("pointermove", (event) => (canvas.style.cursor = this.#holdsWipe(pointOf(canvas, event)) ? "col-resize" : ""));
    canvas.addEventListener("dblclick", (event) => this.scene && this.zoomTo(this.zoom ? null : Math.max(1, (this.#scale()[1] * 2) | 0), pointOf(canvas, event)));
    let turned = 0;
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const [point, by] = [pointOf(canvas, event), event.deltaY * (event.deltaMode ? 40 : 1)];
      // A touchpad sends many small turns, and its pinch as those with Ctrl.
      if (event.ctrlKey && Math.abs(by) < 50) return this.#pinch(point, point, Math.exp(-by / 100));
      if (Math.abs((turned += by)) < 50) return;
      this.zoomBy(-Math.sign(turned), point);
      turned = 0;
    }, { passive: false });
  }

  get label() {
    return this.zoom ? `${+this.zoom.toFixed(this.zoom < 1 ? 2 : 1)}:1` : "Fit";
  }

  // On the way out, it stops at the fit.
  zoomBy(direction, point) {
    if (!this.scene) return;
    const [now, fit] = [this.#scale()[1], this.#fit()[1]];
    const next = direction > 0 ? ZOOMS.find((each) => each > now) : ZOOMS.findLast((each) => each < now);
    if (direction < 0 && now > fit && !(next > fit)) this.zoomTo(null);
    else if (next) this.zoomTo(next, point);
  }

  // The pixel that is at `from` comes to lie at `to`. Without those, the middle stays.
  zoomTo(zoom, from, to = from) {
    if (!this.scene) return;
    const [before, pane] = [this.#place(), this.#pane()];
    [this.zoom, this.mayLeaveGap] = [zoom, Boolean(zoom && from)];
    if (this.mayLeaveGap) {
      const [scale, shift] = [this.#scale(), [from[0] > pane[0] ? pane[0] + GAP : 0, 0]];
      this.centre = from.map((at, axis) => {
        const pixel = (at - shift[axis] - before.origin[axis]) / before.scale[axis];
        return (pixel + (pane[axis] / 2 - to[axis] + shift[axis]) / scale[axis]) / this.scene.size[axis];
      });
    }
    this.onChange();
  }

  // By pixels of the display. A pan opens no gap, and widens none.
  pan(...by) {
    if (!this.scene || !this.zoom) return;
    const [scale, pane] = [this.#scale(), this.#pane()];
    this.centre = this.shownCentre.map((centre, axis) => {
      const length = this.scene.size[axis] * scale[axis];
      const margin = Math.min(0.5, pane[axis] / 2 / length);
      return clamp(centre + by[axis] / length, Math.min(margin, centre), Math.max(1 - margin, centre));
    });
    this.onChange();
  }

  get shownCentre() {
    if (!this.scene) return this.centre;
    const [scale, pane] = [this.#scale(), this.#pane()];
    return this.centre.map((centre, axis) => {
      const length = this.scene.size[axis] * scale[axis];
      const margin = this.mayLeaveGap ? (Math.min(LEAST_IN_VIEW, length) - pane[axis] / 2) / length : Math.min(0.5, pane[axis] / 2 / length);
      return this.zoom ? clamp(centre, margin, 1 - margin) : 0.5;
    });
  }

  // An exported page may hold only a part of the frame.
  bringIntoView({ bitmap: { width, height }, x, y }) {
    const { size } = this.scene;
    if (width === size[0]) return;
    this.centre = [(x + width / 2) / size[0], (y + height / 2) / size[1]];
    [this.zoom, this.mayLeaveGap] = [this.zoom ?? 1, false];
  }

  moveWipe(to) {
    this.wipe = clamp(to, 0, 1);
    this.onChange();
  }

  // The part of the picture that is in view, as [x, y, width, height].
  get region() {
    const [{ origin, scale }, pane] = [this.#place(), this.#pane()];
    const at = (axis, place) => Math.round(clamp((place - origin[axis]) / scale[axis], 0, this.scene.size[axis]));
    return [at(0, 0), at(1, 0), at(0, pane[0]) - at(0, 0), at(1, pane[1]) - at(1, 0)];
  }

  draw() {
    const { canvas, scene } = this;
    // Every picture that arrives asks for this, and most change nothing.
    const state = [scene?.mode, ...(scene?.pictures ?? []), this.zoom, ...this.shownCentre, this.wipe];
    if (state.length === this.#drawn.length && state.every((each, n) => each === this.#drawn[n])) return;
    this.#drawn = state;
    const pen = canvas.getContext("2d", { alpha: false });
    pen.fillStyle = "#111";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    if (!scene) return;
    const [{ origin, scale }, [width, height]] = [this.#place(), this.#pane()];
    const split = Math.round(this.wipe * width);
    const panes = {
      side: [[0, width, 0], [width + GAP, width, width + GAP]],
      wipe: [[0, split, 0], [split, width - split, 0]],
    }[scene.mode] ?? [[0, width, 0]];
    // Unsmoothed pixels of unequal width would look like an encoder's blocks, until they are large.
    pen.imageSmoothingEnabled = !scale.every((each) => Number.isInteger(each) || each > 4);
    // The best filter keeps a reduction from aliasing. An enlargement has no need of it, and it is slow.
    pen.imageSmoothingQuality = scale[1] < 1 ? "high" : "low";
    panes.forEach(([left, across, shift], index) => {
      pen.save();
      pen.beginPath();
      pen.rect(left, 0, across, height);
      pen.clip();
      for (const { bitmap, x, y } of scene.pictures[index] ?? []) {
        // Whole pixels, or seams would show between the pieces.
        const edge = (axis, at) => Math.round(origin[axis] + at * scale[axis]);
        const size = [edge(0, x + bitmap.width) - edge(0, x), edge(1, y + bitmap.height) - edge(1, y)];
        pen.drawImage(bitmap, shift + edge(0, x), edge(1, y), ...size);
      }
      pen.restore();
    });
    if (scene.mode === "wipe") {
      pen.fillStyle = "#d6d6d6";
      pen.fillRect(split, 0, 1, height);
      pen.fillRect(split - 3 * devicePixelRatio, height / 2 - 16 * devicePixelRatio, 7 * devicePixelRatio, 32 * devicePixelRatio);
    }
  }

  #pane() {
    const { width, height } = this.canvas;
    return [this.scene.mode === "side" ? (width - GAP) >> 1 : width, height];
  }

  #fit() {
    const [{ size, pixelAspect }, pane] = [this.scene, this.#pane()];
    const scale = Math.min(pane[0] / size[0] / pixelAspect, pane[1] / size[1]);
    return [scale * pixelAspect, scale];
  }

  #scale() {
    return this.zoom ? [this.zoom, this.zoom] : this.#fit();
  }

  #place() {
    const [scale, pane, centre] = [this.#scale(), this.#pane(), this.shownCentre];
    const origin = this.scene.size.map((size, axis) => Math.round(pane[axis] / 2 - centre[axis] * size * scale[axis] + 1e-3));
    return { origin, scale };
  }

  #holdsWipe([x]) {
    const isNear = Math.abs(x - this.wipe * this.canvas.width) < 14 * devicePixelRatio;
    return this.scene?.mode === "wipe" && (isNear || !this.zoom);
  }

  #press(point, { pointerType }) {
    if (!this.#holdsWipe(point)) return (from, to) => this.pan(from[0] - to[0], from[1] - to[1]);
    const move = (_, [x]) => this.moveWipe(x / this.canvas.width);
    // A finger may be the first of a pinch.
    if (pointerType !== "touch") move(point, point);
    return move;
  }

  #pinch(from, to, factor) {
    if (!this.scene) return;
    const [fit, zoom] = [this.#fit()[1], Math.min(this.#scale()[1] * factor, ZOOMS.at(-1))];
    if (zoom > fit || (factor > 1 && this.zoom)) this.zoomTo(zoom, from, to);
    else if (this.zoom >= fit) this.zoomTo(null);
  }
}

export { Stage };
