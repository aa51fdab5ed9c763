// Following a mouse or fingers over a canvas, and the canvas's own size.

// Gives a canvas exactly the display's pixels, whenever its size changes.
function followSize(canvas, draw) {
  const observer = new ResizeObserver(([{ devicePixelContentBoxSize: exact, contentRect }]) => {
    const [width, height] = [contentRect.width, contentRect.height].map((each) => Math.round(each * devicePixelRatio));
    const isExact = exact && Math.abs(exact[0].inlineSize - width) < 2;
    [canvas.width, canvas.height] = isExact ? [exact[0].inlineSize, exact[0].blockSize] : [width, height];
    draw();
  });
  observer.observe(canvas);
}

// Where an event is, in the canvas's pixels.
function pointOf(canvas, { clientX, clientY }) {
  const { left, top, width } = canvas.getBoundingClientRect();
  return [clientX - left, clientY - top].map((each) => (each * canvas.width) / width);
}

// `press(point, event)` returns the function that follows one pointer, from a point to the next.
// `pinch(from, to, factor)` follows the middle of two fingers, and the change in their distance.
function followPointers(canvas, press, pinch) {
  const points = new Map();
  let drag = null;
  const spread = () => {
    const [first, second] = points.values();
    return [first.map((each, axis) => (each + second[axis]) / 2), Math.hypot(first[0] - second[0], first[1] - second[1]) || 1];
  };
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    points.set(event.pointerId, pointOf(canvas, event));
    // The finger that is left after a pinch must not start a drag.
    drag = points.size === 1 ? press(pointOf(canvas, event), event) : null;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!points.has(event.pointerId)) return;
    const [from, before] = [points.get(event.pointerId), points.size > 1 && spread()];
    points.set(event.pointerId, pointOf(canvas, event));
    if (before) pinch?.(before[0], spread()[0], spread()[1] / before[1]);
    else drag?.(from, pointOf(canvas, event));
  });
  for (const end of ["pointerup", "pointercancel"]) canvas.addEventListener(end, (event) => points.delete(event.pointerId));
}

export { followPointers, followSize, pointOf };
