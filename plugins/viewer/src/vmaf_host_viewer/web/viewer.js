// What the person has chosen, and the picture and labels that show it.
import { Address } from "address";
import { Controls } from "controls";
import { Heat } from "heat";
import { clamp, clock, nearest, summed } from "numbers";
import { byId, listColumns, listMoments, listNotes, listSources, scoreText, showMeans, showStatus } from "panels";
import { Pictures } from "pictures";
import { Player } from "player";
import { Plot } from "plot";
import { Scores } from "scores";
import { sourceFor } from "sources";
import { Stage } from "stage";

const PATIENCE_MS = 150;

class Viewer {
  chosen = 0;
  time = null; // on the reference's clock, which all the encodes share
  mode = "flip";
  onReference = false;
  direction = 1;
  refusal = null; // why the last key did nothing
  #lastWorst = null; // the time of the worst moment that was visited last
  #patience = 0;
  #stepping = 0;

  constructor(source, about) {
    Object.assign(this, { source, about });
    this.encodes = about.encodes.map((each) => ({
      ...each, frames: summed(each.frames), partners: summed(each.partners), held: summed(each.held), times: summed(each.milliseconds, 1000),
    }));
    this.scores = new Scores(source, this.encodes, (error) => this.#onScores(error));
    this.pictures = new Pictures(source, new Heat(about.palette, about.full_error), () => this.draw());
    this.stage = new Stage(byId("stage"), () => this.draw());
    this.plot = new Plot(byId("plot"), (time) => this.seek(time), (...range) => this.#mark(range));
    this.player = new Player(this);
    this.address = new Address(this);
    this.controls = new Controls(this);
  }

  async start() {
    document.title = `${this.about.name} · vmaf-host viewer`;
    listSources(this.about, (key) => this.choose(key));
    listColumns(this.scores.labels, (column) => this.chooseColumn(column));
    await this.#open();
    addEventListener("hashchange", () => this.#open());
    this.controls.listen();
    document.body.classList.remove("starting");
    if (parent === window) byId("stage").focus();
  }

  // At what the address or the App's reply names, or else at the worst frame.
  async #open() {
    const [{ scores, source }, asked] = [this, this.address.read()];
    const column = [asked.column, source.opening.column].find((each) => Object.hasOwn(scores.labels, each));
    await scores.choose(column ?? scores.column, this.chosen);
    const [{ times, frames }, { frame }] = [this.encode, source.opening];
    this.seek(asked.time ?? times[frame === undefined ? scores.of(this.chosen)?.worst[0] ?? 0 : nearest(frames, frame)]);
    if (asked.time !== undefined) this.cropped = this.time;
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

  // Why this encode cannot be played here, if it cannot.
  get whyStill() {
    if (this.source.isPartial) return "An exported page has only single frames. vmaf-host view plays the videos.";
    if (this.encode.is_sample) return "Only a sample of the frames was scored. To play it, leave out --tolerance or --subsample.";
    return this.encode.times.length < 2 && "There is only one frame.";
  }

  // Whether a row can be played. In a flip that takes both sides, so that either is there at once.
  hasCome(row) {
    return this.#playedSides.every((side) => this.pictures.isSettled(this.nameOf(side, this.chosen, row)));
  }

  get #playedSides() {
    return this.mode === "flip" && this.encode.has_reference ? ["encode", "reference"] : this.sides;
  }

  seek(time) {
    this.player.leave();
    this.refusal = null;
    this.time = this.stops[nearest(this.stops, time)] ?? time;
    if (this.#worstTimes.includes(this.time)) this.#lastWorst = this.time;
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
      this.#lastWorst = null;
      if (this.whyStill) this.player.leave();
      this.#list();
    }
    this.draw();
  }

  chooseColumn(column) {
    if (column in this.scores.labels) this.scores.choose(column, this.chosen).catch((error) => this.#onScores(error));
    else this.refusal = "This page has no CAMBI. Export it again with --feature cambi.";
    this.#lastWorst = null;
  }

  // From the moment that was visited last, even if the person has stepped away from it since.
  toWorst(by) {
    const times = this.#worstTimes;
    const now = times.indexOf(times.includes(this.time) ? this.time : this.#lastWorst);
    if (times.length) this.seek(times.at(now < 0 ? 0 : (now + by) % times.length));
  }

  retry() {
    this.pictures.retry();
    showStatus(null);
    this.draw();
  }

  get #worstTimes() {
    const times = (this.scores.of(this.chosen)?.worst ?? []).map((row) => this.encode.times[row]);
    return times.filter((time) => !this.source.isPartial || this.stops.includes(time));
  }

  #mark(range) {
    if (!(this.refusal = this.whyStill)) this.player.mark(range);
    this.draw();
  }

  #onScores(error) {
    if (error) this.refusal = error.message;
    this.#list();
    this.draw();
  }

  // The picture and its labels change together, so a label never names another frame than is shown.
  draw() {
    if (this.time === null) return;
    const { encode, stage, pictures, player } = this;
    const row = this.rowOf(this.chosen);
    const names = row === null ? [] : this.sides.map((side) => this.nameOf(side));
    const isHeld = names.length && names.every((name) => this.source.holds(name));
    pictures.want(isHeld ? names : [], this.#likelyNext(), player.isPlaying);
    const failure = isHeld ? names.map((name) => pictures.failure(name)).find(Boolean) : `${encode.name} ${row === null ? "was not scored" : "has no picture in this page"} at ${clock(this.time)}${encode.is_sample ? ", which is not in its sample" : ""}. Step to a frame that it has.`;
    const shown = names.map((name) => pictures.get(name));
    const isReady = !failure && shown.every(Boolean);
    if (isReady || failure) {
      clearTimeout(this.#patience);
      this.#patience = 0;
      pictures.shown = isReady ? shown : [];
      stage.scene = { mode: this.mode, pictures: pictures.shown, size: encode.size, pixelAspect: encode.pixel_aspect };
      if (isReady && this.source.isPartial && this.cropped !== (this.cropped = this.time)) stage.bringIntoView(shown[0][0]);
      this.#label(isReady ? row : null);
      if (failure) player.pause();
      showStatus(failure, { failed: isHeld, canRetry: isHeld });
    } else if (!player.isWaiting) {
      this.#patience ||= setTimeout(() => player.isWaiting || showStatus("Loading the frame…"), PATIENCE_MS);
    }
    if (player.isWaiting) showStatus(player.waitingText);
    byId("stage").ariaBusy = !(isReady || failure) || player.isWaiting;
    stage.draw();
    this.controls.show(row);
    this.plot.point(this.time, player.range);
    if (player.isPlaying) return;
    this.address.keep();
    if (isReady) this.#tell(row);
  }

  #likelyNext() {
    const { encode, player } = this;
    const row = this.rowOf(this.chosen);
    if (row === null) return [];
    const both = encode.has_reference ? ["encode", "reference"] : ["encode"];
    const at = (rows, sides) => rows.filter((each) => each in encode.times).flatMap((each) => sides.map((side) => this.nameOf(side, this.chosen, each)));
    if (player.isPlaying) return at(player.ahead, this.#playedSides);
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
    const [{ encode, stage }, scores] = [this, this.scores.of(this.chosen)];
    const place = `Frame ${encode.frames[row]} · ${clock(encode.times[row])}`;
    const own = encode.held[row] ? `missing or frozen, so a player holds this picture` : encode.partners[row] !== encode.frames[row] && `its frame ${encode.partners[row]}`;
    const facts = [place, own, scores && `${scores.label} ${scoreText(scores, scores.values[row])}`].filter(Boolean).join(" · ");
    const texts = {
      reference: `Reference: ${this.about.name}\n${place}`,
      encode: `${encode.name}\n${facts}`,
      error: `Error of ${encode.name}\n${facts}`,
    };
    ["left", "right"].forEach((id, index) => (byId(id).textContent = (row !== null && texts[this.sides[index]]) || ""));
    byId("stage").ariaLabel = row === null ? "No picture" : this.sides.map((side) => texts[side]).join("; ");
    const part = this.source.isPartial && stage.scene.pictures[0]?.[0].bitmap;
    const remarks = [
      encode.tone_mapped,
      this.missed && `This page has no picture at ${this.missed}; this is the nearest.`,
      part && part.width < encode.size[0] && `This page holds only the worst ${part.width}×${part.height} of this frame.`,
      stage.zoom && Math.abs(encode.pixel_aspect - 1) > 0.01 && "Its pixels are not square; only Fit shows its true shape.",
      this.player.paceText,
      this.refusal,
    ];
    byId("remark").textContent = remarks.filter(Boolean).join(" ");
  }

  #list() {
    const { encodes, chosen, source } = this;
    const scores = encodes.map((_, index) => this.scores.of(index));
    showMeans(encodes, scores);
    listMoments(this.encode, scores[chosen], (start, end) => (source.isPartial ? this.stops.find((time) => start <= time && time <= end) : start), (time) => this.seek(time));
    listNotes(this.encode, source.isPartial ? "This page has pictures only at the white squares." : source.opening.note);
    this.plot.show({ encodes, chosen, scores, stops: source.isPartial ? this.stops : [] });
  }

  #tell(row) {
    const [{ encode }, scores] = [this, this.scores.of(this.chosen)];
    const [x, y, width, height] = this.stage.region;
    const facts = {
      report_id: encode.report_id, encode: encode.path, frame: encode.frames[row], time: encode.times[row], showing: this.sides,
      metric: this.scores.column, score: scores?.values[row] ?? null, region: { x, y, width, height },
    };
    if (this.told === (this.told = JSON.stringify(facts))) return;
    this.source.tell(`The person is looking at frame ${facts.frame} in the viewer; view_frame shows it to you. ${this.told}`, facts);
  }
}

try {
  const source = sourceFor(JSON.parse(byId("setup").textContent));
  await source.open();
  await new Viewer(source, await source.document("about")).start();
} catch (error) {
  showStatus(error.message, { failed: true });
}
