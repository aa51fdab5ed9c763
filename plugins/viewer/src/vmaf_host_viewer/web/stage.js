// The picture on its canvas: zoom, pan, the wipe. A zoom of 1 is one pixel of the display.

const ZOOMS = [1, 2, 3, 4, 6, 8, 12, 16, 32];
const GAP = 4;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

// Gives a canvas exactly the display's pixels, whenever its size changes.
function followSize(canvas, draw) {
  const observer = new ResizeObserver(([{ devicePixelContentBoxSize: exact, contentRect }]) => {
    const [width, height] = [contentRect.width, contentRect.height].map((each) => Math.round(each * devicePixelRatio));
    const isExact = exact && Math.abs(exact[0].inlineSize - width) < 2;
    [canvas.width, canvas.height] = isExact ? [exact[0].inlineSize, exact[0].blockSize] : [width, height];
    draw();
  });
  observer.observe(canvas);
}

class Stage {
  zoom = null; // null fits the picture
  centre = [0.5, 0.5];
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
    canvas.addEventListener("pointerdown", (event) => this.#drag(event));
    canvas.addEventListener("pointermove", (event) => (canvas.style.cursor = this.#holdsWipe(event) ? "col-resize" : ""));
    canvas.addEventListener("dblclick", (event) => this.zoomTo(this.zoom ? null : Math.max(1, this.#scale()[1] * 2 | 0), event));
    let turned = 0;
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      // A touchpad sends many small turns.
      if (Math.abs((turned += event.deltaY * (event.deltaMode ? 40 : 1))) < 50) return;
      this.zoomBy(-Math.sign(turned), event);
      turned = 0;
    }, { passive: false });
  }

  get label() {
    return this.zoom ? `${this.zoom}:1` : "Fit";
  }

  zoomBy(direction, event) {
    if (!this.scene) return;
    const [now, fit] = [this.#scale()[1], this.#fit()[1]];
    const next = direction > 0 ? ZOOMS.find((each) => each > now) ?? now : ZOOMS.findLast((each) => each < now);
    this.zoomTo(next ?? (fit > 1 ? 1 : null), event);
  }

  // With an event, the point under the pointer stays there.
  zoomTo(zoom, event) {
    if (!this.scene) return;
    const [before, pane] = [this.#place(), this.#pane()];
    this.zoom = zoom;
    if (event) {
      const scale = this.#scale();
      this.centre = this.#pointer(event).map((at, axis) => {
        at %= pane[axis] + GAP;
        return ((at - before.origin[axis]) / before.scale[axis] + (pane[axis] / 2 - at) / scale[axis]) / this.scene.size[axis];
      });
    }
    this.pan(0, 0);
  }

  // By pixels of the display.
  pan(...by) {
    if (!this.scene) return;
    const [scale, pane] = [this.#scale(), this.#pane()];
    this.centre = !this.zoom ? this.centre : this.centre.map((centre, axis) => {
      const length = this.scene.size[axis] * scale[axis];
      const margin = Math.min(0.5, pane[axis] / 2 / length);
      return clamp(centre + by[axis] / length, margin, 1 - margin);
    });
    this.onChange();
  }

  // An exported page may hold only a part of the frame.
  bringIntoView({ bitmap: { width, height }, x, y }) {
    const { size } = this.scene;
    if (width === size[0]) return;
    this.centre = [(x + width / 2) / size[0], (y + height / 2) / size[1]];
    this.zoom ??= 1;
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
    const state = [scene?.mode, ...(scene?.pictures ?? []), this.zoom, ...this.centre, this.wipe];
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
    pen.imageSmoothingEnabled = !scale.every(Number.isInteger);
    pen.imageSmoothingQuality = "high";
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

  // A small picture grows only by whole steps, which need no smoothing.
  #fit() {
    const [{ size, pixelAspect }, pane] = [this.scene, this.#pane()];
    const fit = Math.min(pane[0] / size[0] / pixelAspect, pane[1] / size[1]);
    const scale = fit >= 1 ? Math.floor(fit) : fit;
    return [scale * pixelAspect, scale];
  }

  #scale() {
    return this.zoom ? [this.zoom, this.zoom] : this.#fit();
  }

  #place() {
    const [scale, pane] = [this.#scale(), this.#pane()];
    const origin = this.scene.size.map((size, axis) => {
      const spare = pane[axis] - size * scale[axis];
      return Math.round(spare >= 0 ? spare / 2 : clamp(pane[axis] / 2 - this.centre[axis] * size * scale[axis], spare, 0));
    });
    return { origin, scale };
  }

  #pointer(event) {
    const { left, top, width } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top].map((each) => (each * this.canvas.width) / width);
  }

  #holdsWipe(event) {
    const isNear = Math.abs(this.#pointer(event)[0] - this.wipe * this.canvas.width) < 14 * devicePixelRatio;
    return this.scene?.mode === "wipe" && (isNear || !this.zoom);
  }

  #drag(start) {
    const isWipe = this.#holdsWipe(start);
    let last = this.#pointer(start);
    const move = (event) => {
      const now = this.#pointer(event);
      if (isWipe) this.moveWipe(now[0] / this.canvas.width);
      else this.pan(last[0] - now[0], last[1] - now[1]);
      last = now;
    };
    followPointer(this.canvas, start, move);
  }
}

function followPointer(element, start, move) {
  if (start.button) return;
  element.setPointerCapture(start.pointerId);
  element.addEventListener("pointermove", move);
  element.addEventListener("lostpointercapture", () => element.removeEventListener("pointermove", move), { once: true });
  move(start);
}

export { clamp, followSize, Stage, followPointer };
