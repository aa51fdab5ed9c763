// Playback. Every frame is shown, in order: if one has not come, the player says so and waits.
import { nearest } from "numbers";

const SPEEDS = [1, 0.5, 0.25];
// Two seconds of both sides fit, at 1080p and 60 frames a second.
const MOST_BYTES = 2.1e9;
const LOOP_SECONDS = 2;
const HALF_A_REFRESH_MS = 8;
const PACE_WINDOW_MS = 1500;

class Player {
  range = null; // [first, last], as times; null is the whole video
  speed = 1;
  isPlaying = false;
  isWaiting = false;
  #around = null; // where a loop that chose its own range began
  #due = 0;
  #shown = []; // [when, the seconds of video since the one before]
  #request = 0;

  // The view has an `encode`, a `time`, `hasCome(row)` and `draw()`.
  constructor(view) {
    this.view = view;
  }

  get isLooping() {
    return this.isPlaying && this.range !== null;
  }

  // The rows to have at hand, from the one that is shown: the whole range, if that fits in memory.
  get ahead() {
    const [[first, last], { size, frame_seconds: step }] = [this.#ends, this.view.encode];
    const [length, room] = [last - first + 1, Math.max(2, Math.floor(MOST_BYTES / (8 * size[0] * size[1])))];
    const count = this.range && length <= room ? length : Math.min(length, room, Math.ceil(LOOP_SECONDS / step) + 1);
    return Array.from({ length: count }, (_, n) => first + ((Math.max(0, this.#row - first) + n) % length));
  }

  get waitingText() {
    const { ahead } = this;
    return `Waiting for frames: ${ahead.filter((row) => this.view.hasCome(row)).length} of ${ahead.length}. None is skipped.`;
  }

  get paceText() {
    const taken = this.#shown.at(-1)?.[0] - this.#shown[0]?.[0];
    const share = this.#shown.slice(1).reduce((sum, [, seconds]) => sum + 1000 * seconds, 0) / this.speed / taken;
    const isSlow = this.isPlaying && taken > PACE_WINDOW_MS / 2 && share < 0.95;
    return isSlow && `This plays at ${Math.round(20 * share) * 5}% of the speed, as the screen cannot show every frame in time. None is skipped.`;
  }

  play() {
    const [[first, last], { times }] = [this.#ends, this.view.encode];
    if (this.#row < first || this.#row > last || (!this.range && this.#row === last)) this.view.time = times[first];
    Object.assign(this, { isPlaying: true, isWaiting: true });
    cancelAnimationFrame(this.#request);
    this.#request = requestAnimationFrame((now) => this.#tick(now));
  }

  pause() {
    Object.assign(this, { isPlaying: false, isWaiting: false });
  }

  // Without a range, it takes the two seconds around this frame, and comes back to that frame.
  toggleLoop() {
    const { view } = this;
    if (this.isLooping) {
      if (this.#around !== null) view.time = this.#around;
      return this.leave();
    }
    if (!this.range) {
      const { times, frame_seconds: step } = view.encode;
      const first = times[nearest(times, Math.min(view.time - LOOP_SECONDS / 2, times.at(-1) - LOOP_SECONDS + step))];
      [this.range, this.#around] = [[first, times[nearest(times, first + LOOP_SECONDS - step)]], view.time];
    }
    this.play();
  }

  // A range that the person marked stays.
  leave() {
    this.pause();
    if (this.#around !== null) this.mark(null);
  }

  mark(range) {
    const { times } = this.view.encode;
    this.range = range && range.map((time) => times[nearest(times, time)]).sort((a, b) => a - b);
    this.#around = null;
    if (this.isPlaying) this.play();
  }

  setSpeed(speed) {
    if (SPEEDS.includes(speed)) [this.speed, this.#shown] = [speed, []];
  }

  get nextSpeed() {
    return SPEEDS[(SPEEDS.indexOf(this.speed) + 1) % SPEEDS.length];
  }

  get #row() {
    return nearest(this.view.encode.times, this.view.time);
  }

  get #ends() {
    const { times } = this.view.encode;
    return this.range?.map((time) => nearest(times, time)) ?? [0, times.length - 1];
  }

  #secondsOf(row) {
    const { times, frame_seconds: step } = this.view.encode;
    return row + 1 < times.length ? times[row + 1] - times[row] : step;
  }

  // One frame at most for each refresh of the screen, or it would never be seen.
  #tick(now) {
    if (!this.isPlaying) return;
    this.#request = requestAnimationFrame((later) => this.#tick(later));
    const [{ view }, [first, last], row] = [this, this.#ends, this.#row];
    if (this.isWaiting) {
      // For a whole stretch, since motion that starts and stops cannot be judged.
      if (!this.ahead.every((each) => view.hasCome(each))) return;
      [this.isWaiting, this.#shown, this.#due] = [false, [], now + (1000 * this.#secondsOf(row)) / this.speed];
      return view.draw();
    }
    if (now + HALF_A_REFRESH_MS < this.#due) return;
    const next = row >= last || row < first ? first : row + 1;
    if (row >= last && !this.range) this.pause();
    else if (!view.hasCome(next) || !view.hasCome(row)) this.isWaiting = true;
    else {
      const lasts = (1000 * this.#secondsOf(next)) / this.speed;
      this.#due = Math.max(this.#due, now - lasts / 2) + lasts;
      this.#shown = [...this.#shown.filter(([when], n) => (this.#shown[n + 1]?.[0] ?? when) > now - PACE_WINDOW_MS), [now, this.#secondsOf(row)]];
      view.time = view.encode.times[next];
    }
    view.draw();
  }
}

export { Player };
