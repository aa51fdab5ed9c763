// What the person has chosen, and the keys and buttons that change it.
import { byId, listColumns, listMoments, listNotes, listSources, scoreText, showMeans, showStatus } from "panels";
import { Pictures } from "pictures";
import { Plot, clock } from "plot";
import { sourceFor } from "sources";
import { Stage, clamp } from "stage";

const KEYS = {
  " ": "flip", f: "flip", w: "wipe", s: "side", e: "error", z: "fit", "+": "zoomIn", "=": "zoomIn", "-": "zoomOut",
  arrowleft: "back", arrowright: "forward", ",": "back", ".": "forward", pageup: "secondBack", pagedown: "secondForward",
  home: "first", end: "last", l: "loop", n: "nextWorst", p: "previousWorst", "[": "wipeLeft", "]": "wipeRight", m: "metric",
  h: "labels",
};
const PANS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PATIENCE_MS = 150;
const LOOP_BYTES = 1.2e9;

function summed(steps, unit = 1) {
  let sum = 0;
  return steps.map((step) => (sum += step) / unit);
}

// The place of the value that is nearest, in a rising list.
function nearest(values, wanted) {
  let [low, high] = [0, values.length - 1];
  while (high - low > 1) values[(low + high) >> 1] <= wanted ? (low = (low + high) >> 1) : (high = (low + high) >> 1);
  return wanted - values[low] <= values[high] - wanted ? low : high;
}

class Viewer {
  chosen = 0;
  time = null; // on the reference's clock, which all the encodes share
  mode = "flip";
  onReference = false;
  direction = 1;
  loop = null; // {first, last}, as times
  scores = [];
  #documents = new Map();
  #patience = 0;
  #tick = 0;
  #stepping = 0;

  constructor(source, about) {
    Object.assign(this, { source, about });
    this.encodes = about.encodes.map((each) => ({
      ...each, frames: summed(each.frames), partners: summed(each.partners), held: summed(each.held), times: summed(each.milliseconds, 1000),
    }));
    this.columns = [...new Set(this.encodes.flatMap((each) => each.columns))];
    this.column = this.columns.includes(source.opening.column) ? source.opening.column : this.columns[0];
    this.pictures = new Pictures(source, () => this.draw());
    this.stage = new Stage(byId("stage"), () => this.draw());
    this.plot = new Plot(byId("plot"), (time) => this.seek(time));
  }

  async start() {
    const { encode, source } = this;
    document.title = `${this.about.name} · vmaf-host viewer`;
    listSources(this.about, (key) => this.choose(key));
    listColumns(this.columns, this.column);
    await this.#loadScores();
    const asked = source.opening.frame;
    this.seek(encode.times[asked === undefined ? this.scores[0]?.worst[0] ?? 0 : nearest(encode.frames, asked)]);
    this.#listen();
    document.body.classList.remove("starting");
    if (parent === window) byId("stage").focus();
  }

  get encode() {
    return this.encodes[this.chosen];
  }

  // Null if that encode was not scored at this time.
  rowOf(index, time = this.time) {
    const { times, frame_seconds: step } = this.encodes[index];
    const row = nearest(times, time);
    return Math.abs(times[row] - time) < step * 0.75 ? row : null;
  }

  nameOf(side, index = this.chosen, row = this.rowOf(index)) {
    return `picture/${side === "reference" ? this.encodes[index].reference : index}/${row}/${side}`;
  }

  get sides() {
    return { flip: [this.onReference ? "reference" : "encode"], error: ["error"] }[this.mode] ?? ["reference", "encode"];
  }

  // The times that can be shown.
  get stops() {
    const { times } = this.encode;
    if (!this.source.isPartial) return times;
    return (this.encode.stops ??= times.filter((_, row) => this.source.holds(this.nameOf("encode", this.chosen, row))));
  }

  seek(time) {
    this.loop = null;
    this.time = this.stops[nearest(this.stops, time)] ?? time;
    this.missed = this.source.isPartial && Math.abs(this.time - time) > this.encode.frame_seconds && clock(time);
    this.draw();
  }

  step(by) {
    this.direction = Math.sign(by);
    clearTimeout(this.#stepping);
    this.#stepping = setTimeout(() => {
      this.#stepping = 0;
      this.draw();
    }, PATIENCE_MS);
    this.seek(this.stops[clamp(nearest(this.stops, this.time) + by, 0, this.stops.length - 1)]);
  }

  choose(key) {
    if (key > this.encodes.length || !(key || this.encode.has_reference)) return;
    this.onReference = !key;
    if (!key) this.mode = "flip";
    if (key && key - 1 !== this.chosen) {
      this.chosen = key - 1;
      this.#list();
    }
    this.draw();
  }

  actions = {
    flip: () => {
      this.onReference = this.mode === "flip" && !this.onReference;
      this.mode = "flip";
    },
    ...Object.fromEntries(["wipe", "side", "error"].map((mode) => [mode, () => {
      Object.assign(this, { mode: this.mode === mode ? "flip" : mode, onReference: false });
    }])),
    fit: () => this.stage.zoomTo(this.stage.zoom === 1 ? null : 1),
    zoomIn: () => this.stage.zoomBy(1),
    zoomOut: () => this.stage.zoomBy(-1),
    back: () => this.step(-1),
    forward: () => this.step(1),
    secondBack: () => this.seek(this.time - 1),
    secondForward: () => this.seek(this.time + 1),
    first: () => this.seek(this.stops[0]),
    last: () => this.seek(this.stops.at(-1)),
    nextWorst: () => this.#toWorst(1),
    previousWorst: () => this.#toWorst(-1),
    wipeLeft: () => this.#moveWipe(-0.05),
    wipeRight: () => this.#moveWipe(0.05),
    metric: () => {
      const usual = this.columns.filter((name, n) => !n || !this.encode.inner.includes(name));
      this.#chooseColumn(usual[(usual.indexOf(this.column) + 1) % usual.length]);
    },
    loop: () => (this.loop ? this.seek(this.loop.around) : this.#startLoop()),
    labels: () => document.body.classList.toggle("bare"),
    enlarge: () => this.source.enlarge(),
  };

  act(name) {
    if (document.querySelector(`[data-do=${name}]`)?.disabled) return;
    this.actions[name]();
    this.draw();
  }

  // The picture and its labels change together, so a label never names another frame than is shown.
  draw() {
    if (this.time === null) return;
    const { encode, stage, pictures } = this;
    const row = this.rowOf(this.chosen);
    const names = row === null ? [] : this.sides.map((side) => this.nameOf(side));
    const isHeld = names.length && names.every((name) => this.source.holds(name));
    pictures.want(isHeld ? names : [], this.#likelyNext());
    const failure = isHeld ? names.map((name) => pictures.failure(name)).find(Boolean) : `${encode.name} has no picture at ${clock(this.time)} here.`;
    const shown = names.map((name) => pictures.get(name));
    const isReady = !failure && shown.every(Boolean);
    if (isReady || failure) {
      clearTimeout(this.#patience);
      this.#patience = 0;
      stage.scene = { mode: this.mode, pictures: isReady ? shown : [], size: encode.size, pixelAspect: encode.pixel_aspect };
      if (isReady && this.source.isPartial && this.cropped !== (this.cropped = this.time)) stage.bringIntoView(shown[0][0]);
      this.#label(isReady ? row : null);
      showStatus(failure, { failed: isHeld, canRetry: isHeld });
      if (failure) this.loop = null;
    } else {
      this.#patience ||= setTimeout(() => showStatus(this.loop ? "Loading the loop…" : "Loading the frame…"), PATIENCE_MS);
    }
    byId("stage").ariaBusy = !(isReady || failure);
    stage.draw();
    this.#showControls(row);
    if (isReady) this.loop ? this.#scheduleLoop() : this.#tell(row);
  }

  #likelyNext() {
    const { encode, loop } = this;
    const row = this.rowOf(this.chosen);
    if (row === null) return [];
    const both = encode.has_reference ? ["encode", "reference"] : ["encode"];
    const at = (rows, sides) => rows.filter((each) => each in encode.times).flatMap((each) => sides.map((side) => this.nameOf(side, this.chosen, each)));
    if (loop) {
      const [first, last] = [loop.first, loop.last].map((time) => nearest(encode.times, time));
      const rows = Array.from({ length: last - first + 1 }, (_, n) => first + ((row - first + n + last - first + 1) % (last - first + 1)));
      return [...at(rows, this.sides), ...(this.mode === "flip" ? at(rows, both) : [])];
    }
    // Someone who is stepping wants the next frames, and flips only once they have stopped.
    if (this.#stepping) return at([row + this.direction, row + 2 * this.direction], this.sides);
    const others = [...this.encodes.keys()].filter((index) => this.rowOf(index) !== null);
    return [
      ...at([row], both),
      ...at([row + this.direction], this.sides),
      ...others.map((index) => this.nameOf(this.mode === "error" ? "error" : "encode", index)),
      ...others.filter(() => encode.has_reference).map((index) => this.nameOf("reference", index)),
      ...at([row - this.direction, row + 2 * this.direction], this.sides),
    ];
  }

  #label(row) {
    const [{ encode, stage }, scores] = [this, this.scores[this.chosen]];
    const place = `Frame ${encode.frames[row]} · ${clock(encode.times[row])}`;
    const own = encode.held[row] ? `missing or frozen, so a player holds this picture` : encode.partners[row] !== encode.frames[row] && `its frame ${encode.partners[row]}`;
    const facts = [place, own, scores && `${scores.label} ${scoreText(scores, scores.values[row])}`].filter(Boolean).join(" · ");
    const texts = {
      reference: `Reference: ${this.about.name}\n${place}`,
      encode: `${encode.name}\n${facts}`,
      error: `Error of ${encode.name}; white is ${this.about.full_error} levels or more\n${facts}`,
    };
    ["left", "right"].forEach((id, index) => (byId(id).textContent = (row !== null && texts[this.sides[index]]) || ""));
    byId("stage").ariaLabel = row === null ? "No picture" : this.sides.map((side) => texts[side]).join("; ");
    const part = this.source.isPartial && stage.scene.pictures[0]?.[0].bitmap;
    const remarks = [
      encode.tone_mapped,
      this.missed && `This page has no picture at ${this.missed}; this is the nearest.`,
      part && part.width < encode.size[0] && `This page holds only the worst ${part.width}×${part.height} of this frame.`,
      stage.zoom && Math.abs(encode.pixel_aspect - 1) > 0.01 && "Its pixels are not square; only Fit shows its true shape.",
      this.loop?.isCut && "The loop is under a second, to fit in memory.",
    ];
    byId("remark").textContent = remarks.filter(Boolean).join(" ");
  }

  #showControls(row) {
    const { encode, mode, stage } = this;
    for (const button of document.querySelectorAll("[data-do]")) {
      const name = button.dataset.do;
      const isMode = ["flip", "wipe", "side", "error"].includes(name);
      if (isMode || name === "loop") button.ariaPressed = name === mode || (name === "loop" && !!this.loop);
      button.disabled = (isMode && !encode.has_reference) || (name === "loop" && (this.source.isPartial || encode.times.length < 2));
      if (name === "enlarge") button.hidden = !this.source.canEnlarge;
    }
    [...byId("sources").children].forEach((tab, key) => {
      tab.ariaPressed = key ? key === this.chosen + 1 && !this.onReference : this.sides.includes("reference");
      tab.classList.toggle("chosen", key === this.chosen + 1);
    });
    for (const chip of byId("moments").querySelectorAll("button")) chip.ariaPressed = row !== null && row === this.rowOf(this.chosen, +chip.dataset.time);
    byId("zoom").lastChild.textContent = stage.label;
    Object.assign(byId("wipe"), { hidden: mode !== "wipe", value: stage.wipe * 100 });
    if (document.activeElement !== byId("frame")) byId("frame").value = encode.frames[row] ?? "";
    this.plot.point(this.time);
  }

  #list() {
    const { encodes, chosen, scores, source } = this;
    showMeans(encodes, scores);
    listMoments(this.encode, scores[chosen], (start, end) => (source.isPartial ? this.stops.find((time) => start <= time && time <= end) : start), (time) => this.seek(time));
    listNotes(this.encode, source.isPartial ? "This page has pictures only at the white squares." : source.opening.note);
    this.plot.show({ encodes, chosen, scores, stops: source.isPartial ? this.stops : [] });
  }

  async #loadScores() {
    const { column } = this;
    const scores = [];
    for (const [index, { columns }] of this.encodes.entries()) {
      const name = `scores/${index}/${columns.indexOf(column)}`;
      if (columns.includes(column) && !this.#documents.has(name)) this.#documents.set(name, await this.source.document(name));
      scores.push(this.#documents.get(name));
    }
    if (column !== this.column) return;
    this.scores = scores;
    this.#list();
  }

  #chooseColumn(column) {
    byId("metric").value = this.column = column;
    this.#loadScores().then(() => this.draw(), (error) => showStatus(error.message, { failed: true }));
  }

  #toWorst(by) {
    const times = (this.scores[this.chosen]?.worst ?? []).map((row) => this.encode.times[row]).filter((time) => this.stops.includes(time));
    const now = times.indexOf(this.time);
    if (times.length) this.seek(times.at(now < 0 ? 0 : (now + by) % times.length));
  }

  #moveWipe(by) {
    if (this.mode === "wipe") this.stage.moveWipe(this.stage.wipe + by);
  }

  #startLoop() {
    const { times, size, frame_seconds: step } = this.encode;
    const length = Math.min(1, (LOOP_BYTES / (8 * size[0] * size[1])) * step) - step;
    const first = times[nearest(times, Math.min(this.time - length / 2, times.at(-1) - length))];
    this.loop = { around: this.time, first, last: first + length, isCut: length < 0.99 - step, due: 0 };
  }

  // Every frame is shown; one that comes late delays the rest.
  #scheduleLoop() {
    if (this.#tick) return;
    const [{ loop }, { times, frame_seconds: step }] = [this, this.encode];
    const row = nearest(times, this.time);
    const next = row >= nearest(times, loop.last) ? nearest(times, loop.first) : row + 1;
    const lasts = 1000 * (next > row ? times[next] - times[row] : step);
    loop.due = Math.max(loop.due, performance.now() - lasts / 2) + lasts;
    this.#tick = setTimeout(() => {
      this.#tick = 0;
      if (this.loop === loop) this.time = times[next];
      this.draw();
    }, loop.due - performance.now());
  }

  #tell(row) {
    const [{ encode }, scores] = [this, this.scores[this.chosen]];
    const [x, y, width, height] = this.stage.region;
    const facts = {
      report_id: encode.report_id, encode: encode.path, frame: encode.frames[row], time: encode.times[row], showing: this.sides,
      metric: this.column, score: scores?.values[row] ?? null, region: { x, y, width, height },
    };
    if (this.told === (this.told = JSON.stringify(facts))) return;
    this.source.tell(`The person is looking at frame ${facts.frame} in the viewer; view_frame shows it to you. ${this.told}`, facts);
  }

  #listen() {
    document.addEventListener("click", ({ target, detail }) => {
      const button = target.closest("button");
      if (button?.dataset.do) this.act(button.dataset.do);
      // After a real click, Space must flip, and not press that button again.
      if (button && detail) byId("stage").focus({ preventScroll: true });
    });
    byId("retry").onclick = () => {
      this.pictures.retry();
      showStatus(null);
      this.draw();
    };
    byId("metric").onchange = ({ target }) => {
      this.#chooseColumn(target.value);
      if (target.matches(":hover")) byId("stage").focus({ preventScroll: true });
    };
    byId("wipe").oninput = ({ target }) => this.stage.moveWipe(target.value / 100);
    byId("frame").onchange = ({ target }) => {
      const { frames, times } = this.encode;
      const row = target.value === "" ? null : nearest(frames, +target.value);
      byId("stage").focus({ preventScroll: true });
      this.seek(row === null ? this.time : times[row]);
    };
    document.addEventListener("keydown", (event) => this.#press(event) && event.preventDefault());
  }

  #press({ key, target, shiftKey, ctrlKey, altKey, metaKey }) {
    const isLetter = key.length === 1 && key !== " ";
    const isOwn = target.matches("#frame") || (target.matches("select, input") && !isLetter) || (key === " " && target.matches("button, summary"));
    // AltGr, which some keyboards need for brackets, comes as Ctrl with Alt.
    if (isOwn || metaKey || ctrlKey !== altKey) return false;
    if (key in PANS && (shiftKey || !PANS[key][0])) this.stage.pan(...PANS[key].map((each) => each * 100 * devicePixelRatio));
    else if (/^\d$/.test(key)) this.choose(+key);
    else if (key.toLowerCase() in KEYS) this.act(KEYS[key.toLowerCase()]);
    else return false;
    return true;
  }
}

try {
  const source = sourceFor(JSON.parse(byId("setup").textContent));
  await source.open();
  await new Viewer(source, await source.document("about")).start();
} catch (error) {
  showStatus(error.message, { failed: true });
}
