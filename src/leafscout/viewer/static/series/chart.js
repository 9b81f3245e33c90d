// The curve of a series, with a cursor that the pointer can drag.

const MARGINS_PX = { left: 58, right: 18, top: 16, bottom: 24 };
const COLORS = {
  curve: "#c9691b",
  leaf: "#0002",
  picked: "#1f5fbf",
  ink: "#1d2520",
  soft: "#5b665e",
};
const MIN_AXIS_LIMIT = 5;
const Y_TICK_COUNT = 4;
const X_TICK_SPACING_PX = 170;
const MARKER_SIZE_PX = 5;

/** Return the smallest of 1, 2 or 5 times a power of ten that is at least `value`. */
function roundUpToStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= value);
}

export class Chart {
  #canvas;
  #data = null;
  #cursor = 0;

  /** `onScrub` is called with the index of the frame under the pointer. */
  constructor(canvas, onScrub) {
    const scrub = (event) => {
      const x = event.clientX - canvas.getBoundingClientRect().left;
      const distances = this.#data.positions.map((_, index) => Math.abs(this.#getX(index) - x));
      onScrub(distances.indexOf(distances.reduce((a, b) => Math.min(a, b))));
    };
    this.#canvas = canvas;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      scrub(event);
    };
    canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && scrub(event);
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  /**
   * `data` has ascending `positions` and a `getLabel` for each frame index, `eventFrames`, and
   * `curves`: {style, points}, where a point is [frame index, value or null].
   */
  setData(data) {
    const maximum = data.curves
      .flatMap((curve) => curve.points)
      .reduce((largest, [, value]) => Math.max(largest, value), MIN_AXIS_LIMIT);
    const step = roundUpToStep(maximum / Y_TICK_COUNT);
    this.#data = { ...data, step, limit: step * Math.ceil(maximum / step) };
    this.#draw();
  }

  setCursor(index) {
    this.#cursor = index;
    this.#draw();
  }

  #getX(index) {
    const { positions } = this.#data;
    const fraction = (positions[index] - positions[0]) / (positions.at(-1) - positions[0] || 1);
    const width = this.#canvas.clientWidth - MARGINS_PX.left - MARGINS_PX.right;
    return MARGINS_PX.left + fraction * width;
  }

  #getY(value) {
    const height = this.#canvas.clientHeight - MARGINS_PX.top - MARGINS_PX.bottom;
    return MARGINS_PX.top + (1 - value / this.#data.limit) * height;
  }

  #draw() {
    const canvas = this.#canvas;
    const context = canvas.getContext("2d");
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    if (!this.#data) {
      return;
    }
    context.scale(devicePixelRatio, devicePixelRatio);
    this.#drawAxes(context);
    for (const { style, points } of this.#data.curves) {
      const coordinates = points
        .filter(([, value]) => value !== null)
        .map(([index, value]) => `${this.#getX(index)} ${this.#getY(value)}`);
      context.strokeStyle = COLORS[style];
      context.lineWidth = style === "leaf" ? 1 : 2.5;
      context.lineJoin = "round";
      context.lineCap = "round";
      context.stroke(new Path2D(`M${coordinates.join(" ")}l0.01 0`));
    }
    context.fillStyle = COLORS.soft;
    for (const index of this.#data.eventFrames) {
      const size = MARKER_SIZE_PX;
      context.fill(
        new Path2D(`M${this.#getX(index)} ${2 * size + 2}l${size} -${2 * size}h-${2 * size}z`),
      );
    }
    context.fillStyle = COLORS.ink;
    context.fillRect(this.#getX(this.#cursor) - 1, 0, 2, this.#getY(0));
  }

  #drawAxes(context) {
    const { step, limit, positions, getLabel } = this.#data;
    const right = this.#canvas.clientWidth - MARGINS_PX.right;
    context.font = "12px system-ui, sans-serif";
    context.textAlign = "right";
    context.textBaseline = "middle";
    for (let value = 0; value <= limit; value += step) {
      const text = value.toLocaleString("en", { notation: "compact" });
      context.fillStyle = COLORS.leaf;
      context.fillRect(MARGINS_PX.left, this.#getY(value), right - MARGINS_PX.left, 0.5);
      context.fillStyle = COLORS.soft;
      context.fillText(text, MARGINS_PX.left - 8, this.#getY(value));
    }
    context.textAlign = "left";
    let nextX = 0;
    for (const index of positions.keys()) {
      const x = this.#getX(index);
      if (x >= nextX && x + context.measureText(getLabel(index)).width < this.#canvas.clientWidth) {
        context.fillRect(x, this.#getY(0), 1, 4);
        context.fillText(getLabel(index), x, this.#getY(0) + 14);
        nextX = x + X_TICK_SPACING_PX;
      }
    }
  }
}
