// The pictures that have come, and the order in which the next ones are fetched.

// What is wanted is always kept. Fresh memory is slow, so little else is.
const KEPT_BYTES = 1.5e8;

class Pictures {
  #known = new Map();
  #failed = new Map();
  #fetching = new Set();
  #wanted = new Set();
  #urgent = 0;
  #isEager = false;
  #heat;
  shown = []; // which stay, since the stage may have to draw them again

  constructor(source, heat, onChange) {
    this.#heat = heat;
    this.source = source;
    this.onChange = onChange;
  }

  get heat() {
    return this.#heat;
  }

  set heat(heat) {
    if (heat === this.#heat) return;
    this.#heat = heat;
    for (const name of this.#known.keys()) if (name.endsWith("error")) this.#known.delete(name);
  }

  get(name) {
    return this.#known.get(name);
  }

  failure(name) {
    return this.#failed.get(name);
  }

  isSettled(name) {
    return this.#known.has(name) || this.#failed.has(name);
  }

  // `now` are to be shown, and `next` only likely to be, unless `isEager`. What was wanted before is forgotten.
  want(now, next, isEager) {
    [this.#urgent, this.#isEager] = [now.length, isEager];
    this.#wanted = new Set([...now, ...next].filter((name) => this.source.holds(name)));
    for (const name of [...this.#wanted].filter((each) => this.#known.has(each))) {
      const picture = this.#known.get(name);
      this.#known.delete(name);
      this.#known.set(name, picture);
    }
    this.#fetchMore();
  }

  retry() {
    this.#failed.clear();
  }

  #fetchMore() {
    const [wanted, isMissing] = [[...this.#wanted], (name) => !this.isSettled(name)];
    const isWaiting = wanted.slice(0, this.#urgent).some(isMissing);
    for (const name of wanted.slice(0, isWaiting ? this.#urgent : Infinity).filter(isMissing)) {
      // A guess leaves room for what the person may ask for meanwhile.
      if (this.#fetching.size >= (isWaiting || this.#isEager ? this.source.atOnce : 1)) break;
      if (!this.#fetching.has(name)) this.#fetch(name);
    }
  }

  async #fetch(name) {
    this.#fetching.add(name);
    try {
      const heat = name.endsWith("error") && this.#heat;
      const picture = await this.source.picture(name, heat);
      if (!heat || heat === this.#heat) this.#known.set(name, picture);
    } catch (error) {
      this.#failed.set(name, error.message);
    }
    this.#fetching.delete(name);
    this.onChange();
    this.#trim();
    this.#fetchMore();
  }

  #trim() {
    const sizeOf = (pieces) => pieces.reduce((sum, { bitmap }) => sum + 4 * bitmap.width * bitmap.height, 0);
    let excess = [...this.#known.values()].reduce((sum, each) => sum + sizeOf(each), -KEPT_BYTES);
    for (const [name, pieces] of this.#known) {
      if (excess <= 0) break;
      if (this.#wanted.has(name) || this.shown.includes(pieces)) continue;
      excess -= sizeOf(pieces);
      this.#known.delete(name);
      for (const { bitmap } of pieces) bitmap.close();
    }
  }
}

export { Pictures };
