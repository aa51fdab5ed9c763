// Arithmetic that the other modules share.

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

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

function clock(seconds, digits = 2) {
  seconds = +Math.max(0, seconds).toFixed(digits);
  const rest = (seconds % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export { clamp, clock, nearest, summed };
