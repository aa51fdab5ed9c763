// The pictures that have come, and the order in which the next ones are fetched.

// What is wanted is always kept. Fresh memory is slow, so little else is.
const KEPT_BYTES = 1.5e8;

class Pictures {
  #known = new Map();
  #failed = new Map();
  #fetching = new Set();
  #wanted = [];
  #urgent = 0;

  constructor(source, onChange) {
    this.source = source;
    this.onChange = onChange;
  }

  get(name) {
    return this.#known.get(name);
  }

  failure(name) {
    return this.#failed.get(name);
  }

  // `now` are to be shown, and `next` only likely to be. What was wanted before is forgotten.
  want(now, next) {
    this.#urgent = now.length;
    this.#wanted = [...new Set([...now, ...next])].filter((name) => this.source.holds(name));
    for (const name of this.#wanted.filter((each) => this.#known.has(each))) {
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
    const isMissing = (name) => !this.#known.has(name) && !this.#failed.has(name);
    const isWaiting = this.#wanted.slice(0, this.#urgent).some(isMissing);
    for (const name of this.#wanted.slice(0, isWaiting ? this.#urgent : Infinity).filter(isMissing)) {
      // A guess leaves room for what the person may ask for meanwhile.
      if (this.#fetching.size >= (isWaiting ? this.source.atOnce : 1)) break;
      if (!this.#fetching.has(name)) this.#fetch(name);
    }
  }

  async #fetch(name) {
    this.#fetching.add(name);
    try {
      this.#known.set(name, await this.source.picture(name));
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
      if (this.#wanted.includes(name)) continue;
      excess -= sizeOf(pieces);
      this.#known.delete(name);
      for (const { bitmap } of pieces) bitmap.close();
    }
  }
}

export { Pictures };
