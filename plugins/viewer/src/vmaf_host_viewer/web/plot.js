// Quality over time, with a line for each encode and a band for each warning.
import { clamp, clock } from "numbers";
import { followPointers, followSize } from "pointers";

const COLOURS = ["#6cb6ff", "#f69d50", "#6bc46d", "#dcbdfb", "#ff8f9a", "#56d4dd", "#d9d26a", "#c0a080"];
const [LEFT, RIGHT, TOP, BOTTOM] = [48, 12, 8, 18];

function ticks(low, high, most, steps) {
  const step = steps.find((each) => (high - low) / each <= most) ?? steps.at(-1);
  const first = Math.ceil(low / step);
  return [step, Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step)];
}
const TIME_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
const SCORE_STEPS = Array.from({ length: 45 }, (_, n) => [1, 2, 5][n % 3] * 10 ** (Math.floor(n / 3) - 6));

class Plot {
  #lines = document.createElement("canvas");
  #shown = null;
  #time = 0;
  #range = null;

  // A drag seeks, or with Shift, marks a range.
  constructor(canvas, onSeek, onRange) {
    this.canvas = canvas;
    followSize(canvas, () => this.#shown && this.show(this.#shown));
    const timeAt = ([x]) => {
      const share = clamp(((x * canvas.clientWidth) / canvas.width - LEFT) / (canvas.clientWidth - LEFT - RIGHT), 0, 1);
      return this.span[0] + share * (this.span[1] - this.span[0]);
    };
    followPointers(canvas, (start, { shiftKey }) => {
      if (!this.#shown) return null;
      if (shiftKey) return (_, to) => onRange(timeAt(start), timeAt(to));
      onSeek(timeAt(start));
      return (_, to) => onSeek(timeAt(to));
    });
  }

  // {encodes, chosen, scores, stops}; `stops` are the times that have pictures, if not all do.
  show(shown) {
    const { encodes, chosen, scores, stops } = (this.#shown = shown);
    const first = Math.min(...encodes.map((each) => each.times[0]));
    this.span = [first, Math.max(first + 1e-3, ...encodes.map((each) => each.times.at(-1)))];
    Object.assign(this.#lines, { width: this.canvas.width, height: this.canvas.height });
    const pen = this.#pen(this.#lines);
    // Below the scores, each encode that has marks gets a lane for them.
    const marked = encodes.filter((each) => each.marks.length);
    const floor = this.canvas.clientHeight - BOTTOM - 3 * marked.length;
    const y = this.#axes(pen, scores.filter(Boolean), floor);
    pen.fillStyle = "#111";
    pen.fillRect(LEFT, floor, this.canvas.clientWidth - LEFT - RIGHT, 3 * marked.length);
    encodes.forEach(({ marks }, index) => {
      for (const { start, end } of marks) {
        const [left, width] = [this.#x(start), Math.max(2, this.#x(end) - this.#x(start))];
        pen.fillStyle = "#f0c67430";
        if (index === chosen) pen.fillRect(left, TOP, width, floor - TOP);
        pen.fillStyle = COLOURS[index];
        pen.fillRect(left, floor + 3 * marked.indexOf(encodes[index]), width, 3);
      }
    });
    for (const index of [...encodes.keys()].sort((a, b) => (a === chosen) - (b === chosen))) {
      Object.assign(pen, { strokeStyle: COLOURS[index], fillStyle: COLOURS[index], lineWidth: index === chosen ? 1.5 : 1, globalAlpha: index === chosen ? 1 : 0.55 });
      if (!scores[index]) continue;
      const { times, is_sample: isSample } = encodes[index];
      isSample ? this.#points(pen, times, scores[index].values, y) : this.#line(pen, times, scores[index].values, y);
    }
    Object.assign(pen, { fillStyle: "#fff", globalAlpha: 1 });
    for (const time of stops) pen.fillRect(this.#x(time) - 2, TOP - 6, 5, 5);
    this.point(this.#time, this.#range);
  }

  point(time, range) {
    [this.#time, this.#range] = [time, range];
    if (!this.#shown || !this.#lines.width || !this.#lines.height) return;
    const pen = this.#pen(this.canvas);
    pen.clearRect(0, 0, this.canvas.clientWidth, this.canvas.clientHeight);
    pen.drawImage(this.#lines, 0, 0, this.canvas.clientWidth, this.canvas.clientHeight);
    pen.fillStyle = "#ffffff28";
    if (range) pen.fillRect(this.#x(range[0]), TOP, this.#x(range[1]) - this.#x(range[0]) + 1, this.canvas.clientHeight - TOP - BOTTOM);
    pen.fillStyle = "#fff";
    pen.fillRect(Math.round(this.#x(time)), TOP, 1, this.canvas.clientHeight - TOP - BOTTOM);
  }

  #axes(pen, scores, floor) {
    let [low, high] = [Infinity, -Infinity];
    for (const { values } of scores) for (const value of values) if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
    if (low > high) [low, high] = [0, 1];
    // Noise must not fill the plot.
    const margin = Math.max((high - low) / 12, (5 * (scores[0]?.point ?? 1) - (high - low)) / 2);
    [low, high] = [low - margin, high + margin];
    const y = (value) => floor - ((value - low) / (high - low)) * (floor - TOP);
    Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
    for (const value of ticks(low, high, 4, SCORE_STEPS)[1]) {
      pen.fillStyle = "#333";
      pen.fillRect(LEFT, Math.round(y(value)), this.canvas.clientWidth - LEFT - RIGHT, 1);
      pen.fillStyle = "#a0a0a0";
      pen.fillText(+value.toPrecision(6), LEFT - 6, y(value));
    }
    const [step, times] = ticks(...this.span, this.canvas.clientWidth / 90, TIME_STEPS);
    Object.assign(pen, { textAlign: "center", fillStyle: "#a0a0a0" });
    for (const time of times) pen.fillText(clock(time, step < 1 ? 1 : 0), Math.min(this.#x(time), this.canvas.clientWidth - 20), this.canvas.clientHeight - BOTTOM + 10);
    return y;
  }

  // A line would claim to know the frames between those of a sample.
  #points(pen, times, values, y) {
    times.forEach((time, row) => values[row] !== null && pen.fillRect(this.#x(time) - 1.5, y(values[row]) - 1.5, 3, 3));
  }

  // Each column of pixels reaches its lowest and highest score, so no dip is lost.
  #line(pen, times, values, y) {
    pen.beginPath();
    for (let row = 0; row < times.length; ) {
      const [x, own] = [this.#x(times[row]), []];
      do if (values[row] !== null) own.push(values[row]);
      while (++row < times.length && this.#x(times[row]) < x + 1);
      if (!own.length) {
        pen.stroke();
        pen.beginPath();
        continue;
      }
      for (const value of [own[0], Math.min(...own), Math.max(...own), own.at(-1)]) pen.lineTo(x, y(value));
      if (times.length === 1) pen.lineTo(this.canvas.clientWidth - RIGHT, y(own[0]));
    }
    pen.stroke();
  }

  #x(time) {
    return LEFT + clamp((time - this.span[0]) / (this.span[1] - this.span[0]), 0, 1) * (this.canvas.clientWidth - LEFT - RIGHT);
  }

  #pen(canvas) {
    const [pen, scale] = [canvas.getContext("2d"), this.canvas.width / this.canvas.clientWidth || 1];
    pen.setTransform(scale, 0, 0, scale, 0, 0);
    return pen;
  }
}

export { COLOURS, Plot };
