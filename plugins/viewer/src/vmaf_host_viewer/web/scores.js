// The scores of the chosen metric for each encode. Banding is measured when it is first chosen.

const BANDING = "cambi";

class Scores {
  column;
  progress = ""; // of the measuring, if any is under way
  #known = new Map();
  #turn = 0;

  constructor(source, encodes, onChange) {
    Object.assign(this, { source, encodes, onChange });
    this.labels = Object.assign({}, ...encodes.map((each) => each.labels));
    this.measured = Object.keys(this.labels);
    if (!source.isPartial || BANDING in this.labels) this.labels[BANDING] = "Banding (CAMBI)";
    this.column = this.measured[0];
  }

  of(index) {
    return this.#known.get(`${index}/${this.column}`);
  }

  // This resolves once all that was measured before has come. The encode `first` is measured first.
  async choose(column, first) {
    const turn = ++this.#turn;
    [this.column, this.progress] = [column, ""];
    for (const [index, { columns }] of this.encodes.entries()) {
      const key = `${index}/${column}`;
      if (columns.includes(column) && !this.#known.has(key)) this.#known.set(key, await this.source.document(`scores/${index}/${columns.indexOf(column)}`));
    }
    if (turn !== this.#turn) return;
    this.onChange();
    if (column !== BANDING || this.source.isPartial) return;
    this.#measure([first, ...this.encodes.keys()], turn).catch((error) => {
      this.progress = "failed";
      this.onChange(error);
    });
  }

  // It stops when another metric is chosen, and later goes on from there.
  async #measure(order, turn) {
    for (const index of order) {
      const [key, { times }] = [`${index}/${BANDING}`, this.encodes[index]];
      const finished = this.encodes.filter((_, each) => this.#known.has(`${each}/${BANDING}`)).length;
      for (let done = 0; !this.#known.has(key); ) {
        if (turn !== this.#turn) return;
        this.progress = `${Math.floor((100 * (finished + done / times.length)) / this.encodes.length)}%`;
        this.onChange();
        const step = await this.source.document(`banding/${index}/${done}`);
        done = step.done;
        if (step.scores) this.#known.set(key, step.scores);
      }
    }
    if (!this.measured.includes(BANDING)) this.measured.push(BANDING);
    if (turn === this.#turn) this.progress = "";
    this.onChange();
  }
}

export { BANDING, Scores };
