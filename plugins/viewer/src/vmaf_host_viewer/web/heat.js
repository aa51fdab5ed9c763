// The error map arrives as greys, and gets its colours here, so that its gain can change.

const GAINS = [1, 2, 4, 8, 16, 32];
// At a gain of 1, the error of a good encode is too dark to see.
const USUAL_GAIN = 4;

class Heat {
  constructor(palette, fullError, gain = USUAL_GAIN) {
    Object.assign(this, { palette, fullError, gain });
    this.pixels = Uint32Array.from(palette, (_, grey) => {
      const [red, green, blue] = palette[Math.min(255, grey * gain)];
      return red | (green << 8) | (blue << 16) | (255 << 24);
    });
  }

  // The error, in levels of 255, that gets the last colour.
  get top() {
    return this.fullError / this.gain;
  }

  get gradient() {
    return `linear-gradient(to right, ${this.palette.filter((_, n) => n % 17 === 0).map((each) => `rgb(${each})`)})`;
  }

  withGain(gain) {
    return GAINS.includes(gain) && gain !== this.gain ? new Heat(this.palette, this.fullError, gain) : this;
  }

  coloured(greys) {
    const { width, height } = greys;
    const pen = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    pen.drawImage(greys, 0, 0);
    greys.close();
    const image = pen.getImageData(0, 0, width, height);
    const pixels = new Uint32Array(image.data.buffer);
    for (let at = 0; at < pixels.length; at++) pixels[at] = this.pixels[pixels[at] & 255];
    return createImageBitmap(image);
  }
}

export { Heat };
