// The view, kept in the address, so that a reload or a bookmark brings it back.
import { clamp, nearest } from "numbers";

const MODES = ["flip", "wipe", "side", "error"];
// Safari refuses more than about three changes a second, over some time.
const ADDRESS_PAUSE_MS = 350;

class Address {
  #pausing = 0;

  constructor(view) {
    this.view = view;
    addEventListener("beforeunload", () => this.#write());
  }

  // What an address lacks or garbles is left as it is. This returns the metric and time that it names.
  read() {
    const { view } = this;
    const said = new URLSearchParams(view.source.hasAddress ? location.hash.slice(1) : "");
    const numbers = (key, count) => {
      const found = said.get(key)?.split(",").map(parseFloat);
      return found?.length === count && found.every(Number.isFinite) ? found : null;
    };
    const [encode, frame, zoom, wipe, gain, speed] = ["encode", "frame", "zoom", "wipe", "gain", "speed"].map((key) => numbers(key, 1)?.[0]);
    if (view.encodes[encode - 1]) view.chosen = encode - 1;
    const timeOf = (number) => view.encode.times[nearest(view.encode.frames, number)];
    if (view.encode.has_reference) {
      if (MODES.includes(said.get("mode"))) view.mode = said.get("mode");
      view.onReference = view.mode === "flip" && said.get("side") === "reference";
    }
    if (zoom > 0) Object.assign(view.stage, { zoom: clamp(zoom, 0.01, 32), centre: numbers("centre", 2) ?? [0.5, 0.5], mayLeaveGap: true });
    if (wipe !== undefined) view.stage.wipe = clamp(wipe, 0, 1);
    view.pictures.heat = view.pictures.heat.withGain(gain);
    view.player.setSpeed(speed);
    view.player.mark(numbers("range", 2)?.map(timeOf) ?? null);
    return { column: said.get("metric"), time: frame === undefined ? undefined : timeOf(frame) };
  }

  keep() {
    if (this.#pausing) return;
    const hasChanged = this.#write();
    if (!hasChanged) return;
    this.#pausing = setTimeout(() => {
      this.#pausing = 0;
      this.keep();
    }, ADDRESS_PAUSE_MS);
  }

  #write() {
    const { source, encode, stage, player, scores, mode, time, chosen, onReference, pictures } = this.view;
    if (!source.hasAddress || time === null) return false;
    const [frameAt, short] = [(at) => encode.frames[nearest(encode.times, at)], (value) => +value.toFixed(5)];
    const parts = {
      encode: chosen + 1,
      frame: frameAt(time),
      mode,
      side: onReference ? "reference" : null,
      zoom: stage.zoom && short(stage.zoom),
      centre: stage.zoom && stage.shownCentre.map(short),
      wipe: mode === "wipe" ? short(stage.wipe) : null,
      gain: mode === "error" ? pictures.heat.gain : null,
      metric: encodeURIComponent(scores.column),
      range: player.range?.map(frameAt),
      speed: player.speed < 1 ? player.speed : null,
    };
    const hash = `#${Object.entries(parts).filter(([, value]) => value != null).map((pair) => pair.join("=")).join("&")}`;
    if (hash === location.hash) return false;
    history.replaceState(null, "", hash);
    return true;
  }
}

export { Address, MODES };
