// The keys and buttons: what they do, and how they show the state of the view.
import { MODES } from "address";
import { nearest } from "numbers";
import { byId, showColumn, showHeat } from "panels";
import { BANDING } from "scores";

const KEYS = {
  " ": "flip", f: "flip", w: "wipe", s: "side", e: "error", z: "fit", "+": "zoomIn", "=": "zoomIn", "-": "zoomOut",
  arrowleft: "back", arrowright: "forward", ",": "back", ".": "forward", pageup: "secondBack", pagedown: "secondForward",
  home: "first", end: "last", n: "nextWorst", p: "previousWorst", "[": "wipeLeft", "]": "wipeRight", m: "metric", b: "banding",
  k: "play", l: "loop", i: "markIn", o: "markOut", x: "unmark", r: "speed", g: "gainUp", h: "labels",
};
const PANS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const OF_PLAYING = ["play", "loop", "markIn", "markOut", "unmark", "speed"];
const TYPED_IN_A_NUMBER = /^(\d|Backspace|Delete|Enter|ArrowUp|ArrowDown)$/;

function actionsOf(view) {
  const { stage, player, pictures, scores } = view;
  const moveWipe = (by) => view.mode === "wipe" && stage.moveWipe(stage.wipe + by);
  const scaleGain = (by) => view.mode === "error" && (pictures.heat = pictures.heat.withGain(pictures.heat.gain * by));
  const toggle = (mode) => () => Object.assign(view, { mode: view.mode === mode ? "flip" : mode, onReference: false });
  return {
    flip: () => Object.assign(view, { onReference: view.mode === "flip" && !view.onReference, mode: "flip" }),
    wipe: toggle("wipe"),
    side: toggle("side"),
    error: toggle("error"),
    fit: () => stage.zoomTo(stage.zoom ? null : 1),
    zoomIn: () => stage.zoomBy(1),
    zoomOut: () => stage.zoomBy(-1),
    back: () => view.step(-1),
    forward: () => view.step(1),
    secondBack: () => view.seek(view.time - 1),
    secondForward: () => view.seek(view.time + 1),
    first: () => view.seek(view.stops[0]),
    last: () => view.seek(view.stops.at(-1)),
    nextWorst: () => view.toWorst(1),
    previousWorst: () => view.toWorst(-1),
    wipeLeft: () => moveWipe(-0.05),
    wipeRight: () => moveWipe(0.05),
    gainUp: () => scaleGain(2),
    gainDown: () => scaleGain(0.5),
    metric: () => view.chooseColumn(scores.measured[(scores.measured.indexOf(scores.column) + 1) % scores.measured.length]),
    banding: () => view.chooseColumn(scores.column === BANDING ? scores.measured[0] : BANDING),
    play: () => (player.isPlaying ? player.pause() : player.play()),
    loop: () => player.toggleLoop(),
    markIn: () => player.mark([view.time, player.range?.[1] > view.time ? player.range[1] : view.stops.at(-1)]),
    markOut: () => player.mark([player.range?.[0] < view.time ? player.range[0] : view.stops[0], view.time]),
    unmark: () => player.mark(null),
    speed: () => player.setSpeed(player.nextSpeed),
    labels: () => document.body.classList.toggle("bare"),
    enlarge: () => view.source.enlarge(),
  };
}

class Controls {
  // A control keeps its own keys only for someone who came to it with Tab.
  #isTabbing = false;

  constructor(view) {
    this.view = view;
    this.actions = actionsOf(view);
  }

  listen() {
    const { view } = this;
    document.addEventListener("pointerdown", () => (this.#isTabbing = false));
    document.addEventListener("click", ({ target }) => {
      const name = target.closest("button")?.dataset.do;
      if (name) this.#act(name);
    });
    document.addEventListener("keydown", (event) => this.#press(event) && event.preventDefault());
    byId("retry").onclick = () => view.retry();
    byId("wipe").oninput = ({ target }) => view.stage.moveWipe(target.value / 100);
    byId("frame").onclick = ({ target }) => target.select();
    byId("frame").onchange = ({ target }) => {
      const { frames, times } = view.encode;
      const time = target.value === "" ? view.time : times[nearest(frames, +target.value)];
      byId("stage").focus({ preventScroll: true });
      view.seek(time);
    };
  }

  show(row) {
    const { view } = this;
    const { encode, mode, stage, player, scores } = view;
    const pressed = { [mode]: true, play: player.isPlaying, loop: player.isLooping };
    for (const button of document.querySelectorAll("[data-do]")) {
      const name = button.dataset.do;
      const isMode = MODES.includes(name);
      if (isMode || name in pressed) button.ariaPressed = Boolean(pressed[name]);
      button.disabled = (isMode && !encode.has_reference) || (OF_PLAYING.includes(name) && Boolean(view.whyStill)) || (name === "unmark" && !player.range);
      if (name === "enlarge") button.hidden = !view.source.canEnlarge;
    }
    [...byId("sources").children].forEach((tab, key) => {
      tab.ariaPressed = key ? key === view.chosen + 1 && !view.onReference : view.sides.includes("reference");
      tab.classList.toggle("chosen", key === view.chosen + 1);
    });
    // There may be thousands, which playback has no time for.
    if (!player.isPlaying) for (const chip of byId("moments").querySelectorAll("button")) chip.ariaPressed = row !== null && row === view.rowOf(view.chosen, +chip.dataset.time);
    byId("playing").title = view.whyStill || "";
    byId("zoom").lastChild.textContent = stage.label;
    byId("speed").lastChild.textContent = { 1: "1×", 0.5: "½×", 0.25: "¼×" }[player.speed];
    Object.assign(byId("wipe"), { hidden: mode !== "wipe", value: stage.wipe * 100 });
    if (document.activeElement !== byId("frame")) byId("frame").value = encode.frames[row] ?? "";
    showColumn(scores.column, scores.progress);
    showHeat(mode === "error" && view.pictures.heat);
  }

  #act(name) {
    const { view } = this;
    view.refusal = OF_PLAYING.includes(name) && view.whyStill;
    if (!document.querySelector(`[data-do=${name}]`)?.disabled) this.actions[name]();
    view.draw();
  }

  #press({ key, target, shiftKey, ctrlKey, altKey, metaKey }) {
    const { view } = this;
    this.#isTabbing ||= key === "Tab";
    const isOwn = (target.matches("#frame") && TYPED_IN_A_NUMBER.test(key))
      || (this.#isTabbing && (target.matches("input") ? key.length > 1 : key === " " && target.matches("button, summary")));
    const name = key === "G" && shiftKey ? "gainDown" : KEYS[key.toLowerCase()];
    const isPan = key in PANS && (shiftKey || !PANS[key][0]);
    // AltGr, which some keyboards need for brackets, comes as Ctrl with Alt.
    if (isOwn || metaKey || ctrlKey !== altKey || !(isPan || name || /^\d$/.test(key))) return false;
    // Or the release of Space would press the button that was clicked last.
    if (!this.#isTabbing || target.matches("#frame")) byId("stage").focus({ preventScroll: true });
    if (isPan) view.stage.pan(...PANS[key].map((each) => each * 100 * devicePixelRatio));
    else if (name) this.#act(name);
    else view.choose(+key);
    return true;
  }
}

export { Controls };
