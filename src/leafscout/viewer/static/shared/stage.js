// A canvas that shows one photo, with zoom, pan and rotation. Points are [x, y] in the photo.

import { clamp, createElement } from "./dom.js";
import { computeFoldedRows, drawRows, isNarrow } from "./folding.js";
import { loadImage } from "./images.js";

const ZOOM_STEP = 1.5;
const MAX_ZOOM = 32; // screen pixels per photo pixel
const WHEEL_PIXELS_PER_DOUBLING = 300;
const WHEEL_PIXELS_PER_LINE = 30;
const MAX_CLICK_DISTANCE_PX = 4;
const FIT_FRACTION = 0.97;
const BOX_FRACTION = 0.6; // of the canvas, that a picked box fills at most
const MAX_BOX_ZOOM = 6;
const CONTROLS_HEIGHT_PX = 44;
const MIN_SHARP_PIXEL_SIZE = 3; // screen pixels, from which image pixels are drawn as squares
const UPGRADE_DELAY_MS = 120; // so that paging quickly decodes no large image

export class Stage {
  /** Called with the 2D context, in photo coordinates, after the photo is drawn. */
  onDraw = () => {};
  onClick = () => {};
  /** If set, a drag goes to its `start`, `extend`, `finish` and `cancel`, instead of panning. */
  dragHandler = null;
  size = [1, 1];
  hoverPoint = null;
  #canvas = createElement("canvas");
  #zoomButton;
  #image = null;
  #largerUrls = [];
  #upgradeTimer = null;
  #matrix = new DOMMatrix(); // from the photo to the canvas; if it is folded, to one of its rows
  #foldedRows = null;
  #angle = 0;
  #isFitted = true;
  #isDrawRequested = false;
  #isSpacePressed = false;
  #pointers = new Map();
  #gesture = null;

  constructor(container) {
    const createButton = (text, title, onclick) =>
      createElement("button", { title, ariaLabel: title, onclick }, text);
    this.#zoomButton = createButton("", "Actual pixels (A)", () => this.zoomToActualSize());
    this.#zoomButton.className = "zoom-level";
    const controls = createElement(
      "div",
      { className: "stage-controls" },
      createButton("−", "Zoom out (-)", () => this.zoomBy(1 / ZOOM_STEP)),
      this.#zoomButton,
      createButton("+", "Zoom in (+)", () => this.zoomBy(ZOOM_STEP)),
      createButton("Fit", "Fit the photo (F)", () => this.fitPhoto()),
      createButton("Rotate", "Rotate the view (R)", () => this.rotateView()),
    );
    container.prepend(this.#canvas, controls);
    this.#bindPointerEvents();
    new ResizeObserver(() => this.#resizeCanvas()).observe(container);
  }

  /** The number of screen pixels per unit of the photo's coordinates. */
  get scale() {
    return Math.hypot(this.#matrix.a, this.#matrix.b);
  }

  get shortcuts() {
    return [
      { keys: ["+", "="], description: "Zoom in, or scroll", run: () => this.zoomBy(ZOOM_STEP) },
      { keys: ["-"], description: "Zoom out", run: () => this.zoomBy(1 / ZOOM_STEP) },
      { keys: ["F"], description: "Fit the photo", run: () => this.fitPhoto() },
      { keys: ["A"], description: "Zoom to actual pixels", run: () => this.zoomToActualSize() },
      { keys: ["R"], description: "Rotate the view", run: () => this.rotateView() },
    ];
  }

  /**
   * Show `image`, which may be null, with `size` as its coordinates. `largerUrls` are sharper
   * versions, which are loaded in turn when the zoom needs them.
   */
  showPhoto(image, size, largerUrls, { keepsView = false } = {}) {
    const hasSameSize = size.every((side, axis) => side === this.size[axis]);
    clearTimeout(this.#upgradeTimer);
    this.#upgradeTimer = null;
    this.#gesture = null;
    this.#image = image;
    this.size = size;
    this.#largerUrls = [...largerUrls];
    if (!keepsView || !hasSameSize) {
      this.#angle = isNarrow(size) && size[1] > size[0] ? -90 : 0;
      this.fitPhoto();
    }
    this.requestDraw();
  }

  fitPhoto() {
    this.#centerOn([this.size[0] / 2, this.size[1] / 2], this.#computeFitScale(this.#angle));
    this.#isFitted = true;
    if (isNarrow(this.size) && this.#angle === (this.size[1] > this.size[0] ? -90 : 0)) {
      const { clientWidth, clientHeight } = this.#canvas;
      const height = Math.max(clientHeight - CONTROLS_HEIGHT_PX, 1);
      this.#foldedRows = computeFoldedRows(this.size, clientWidth || 1, height);
      this.#matrix = this.#foldedRows[0].matrix;
    }
  }

  rotateView() {
    this.#angle = ((this.#angle + 180) % 360) - 90;
    this.fitPhoto();
  }

  /** Centre the box [x, y, width, height], with some of its surroundings. */
  zoomToBox([x, y, width, height], fraction = BOX_FRACTION) {
    const boxScale = fraction * this.#computeFitScale(this.#angle, [width, height]);
    const scale = Math.max(this.#computeFitScale(this.#angle), Math.min(boxScale, MAX_BOX_ZOOM));
    this.#centerOn([x + width / 2, y + height / 2], scale);
  }

  async zoomToActualSize() {
    await this.#loadLargerImage(this.#largerUrls.length);
    this.zoomBy(this.#getPixelsPerUnit() / this.scale);
  }

  /** Zoom about a point of the canvas, by default its centre. */
  zoomBy(factor, [x, y] = [this.#canvas.clientWidth / 2, this.#canvas.clientHeight / 2]) {
    const minScale = Math.min(this.#computeFitScale(this.#angle), this.#getPixelsPerUnit());
    const scale = clamp(this.scale * factor, minScale, MAX_ZOOM * this.#getPixelsPerUnit());
    const ratio = scale / this.scale;
    this.#selectRow(y);
    this.#transformView(new DOMMatrix().scale(ratio, ratio, 1, x, y));
  }

  requestDraw() {
    if (!this.#isDrawRequested) {
      this.#isDrawRequested = true;
      requestAnimationFrame(() => this.#draw());
    }
  }

  /** Draw `image` over the whole photo. */
  drawLayer(context, image, opacity = 1) {
    context.save();
    context.globalAlpha = opacity;
    context.imageSmoothingEnabled =
      (this.scale * this.size[0]) / image.naturalWidth < MIN_SHARP_PIXEL_SIZE;
    context.drawImage(image, 0, 0, ...this.size);
    context.restore();
  }

  /** Stroke `path` with a line of `width` screen pixels, edged in black to show on any colour. */
  drawOutline(context, path, color, width) {
    context.lineJoin = "round";
    context.strokeStyle = "#000a";
    context.lineWidth = (width + 2) / this.scale;
    context.stroke(path);
    context.strokeStyle = color;
    context.lineWidth = width / this.scale;
    context.stroke(path);
  }

  /** Draw upright `text` of a constant size, centred on `point`. */
  drawText(context, text, [x, y], color = "#fff") {
    const position = context.getTransform().transformPoint({ x, y });
    context.save();
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, position.x, position.y);
    context.font = "600 14px system-ui, sans-serif";
    context.textAlign = "center";
    context.textBaseline = "middle";
    context.lineJoin = "round";
    context.lineWidth = 4;
    context.strokeStyle = "#000";
    context.fillStyle = color;
    context.strokeText(text, 0, 0);
    context.fillText(text, 0, 0);
    context.restore();
  }

  /** Return whether `point` is inside `path`, which is in photo coordinates. */
  containsPoint(path, point) {
    const context = this.#canvas.getContext("2d");
    context.save();
    context.resetTransform();
    const isInside = context.isPointInPath(path, ...point, "evenodd");
    context.restore();
    return isInside;
  }

  #getPixelsPerUnit() {
    return Math.max(1, (this.#image?.naturalWidth ?? 0) / this.size[0]);
  }

  #computeFitScale(angle, size = this.size) {
    const [width, height] = angle % 180 ? size.toReversed() : size;
    const { clientWidth, clientHeight } = this.#canvas;
    return FIT_FRACTION * Math.min((clientWidth || 1) / width, (clientHeight || 1) / height);
  }

  #centerOn([x, y], scale) {
    this.#matrix = new DOMMatrix()
      .translate(this.#canvas.clientWidth / 2, this.#canvas.clientHeight / 2)
      .rotate(this.#angle)
      .scale(scale)
      .translate(-x, -y);
    this.#isFitted = false;
    this.#foldedRows = null;
    this.requestDraw();
  }

  /** Apply `transform` to the view, and keep the canvas's centre within the photo. */
  #transformView(transform) {
    const { clientWidth, clientHeight } = this.#canvas;
    this.#matrix = transform.multiply(this.#matrix);
    const center = this.#convertToPhoto([clientWidth / 2, clientHeight / 2]);
    this.#centerOn(
      center.map((value, axis) => clamp(value, 0, this.size[axis])),
      this.scale,
    );
  }

  /** In a folded photo, take positions to be in the row nearest to the canvas's `y`. */
  #selectRow(y) {
    const measureDistance = ({ box }) => Math.abs(box[1] + box[3] / 2 - y);
    const rows = this.#foldedRows?.toSorted((a, b) => measureDistance(a) - measureDistance(b));
    this.#matrix = rows?.[0].matrix ?? this.#matrix;
  }

  #convertToPhoto([x, y]) {
    const point = this.#matrix.inverse().transformPoint({ x, y });
    return [point.x, point.y];
  }

  #resizeCanvas() {
    this.#canvas.width = Math.round(this.#canvas.clientWidth * devicePixelRatio);
    this.#canvas.height = Math.round(this.#canvas.clientHeight * devicePixelRatio);
    if (this.#isFitted) {
      this.fitPhoto();
    }
    this.#draw();
  }

  #draw() {
    const context = this.#canvas.getContext("2d");
    this.#isDrawRequested = false;
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    const box = [0, 0, this.#canvas.clientWidth, this.#canvas.clientHeight];
    drawRows(context, this.#foldedRows ?? [{ matrix: this.#matrix, box }], () => {
      if (this.#image) {
        this.drawLayer(context, this.#image);
      }
      this.onDraw(context);
    });
    this.#zoomButton.textContent = `${Math.round((100 * this.scale) / this.#getPixelsPerUnit())}%`;
    // The view, for scripts that drive the page.
    this.#canvas.dataset.transform = this.#matrix;
    this.#canvas.dataset.imageWidth = this.#image?.naturalWidth ?? 0;
    const neededWidth = this.scale * this.size[0] * devicePixelRatio;
    if (this.#largerUrls.length && neededWidth > (this.#image?.naturalWidth ?? 0)) {
      this.#upgradeTimer ??= setTimeout(() => this.#loadLargerImage(1), UPGRADE_DELAY_MS);
    }
  }

  async #loadLargerImage(stepCount) {
    const urls = this.#largerUrls;
    const url = urls[stepCount - 1];
    const image = url && (await loadImage(url));
    if (urls === this.#largerUrls && urls.includes(url)) {
      urls.splice(0, urls.indexOf(url) + 1);
      this.#image = image ?? this.#image;
      this.#upgradeTimer = null;
      this.requestDraw();
    }
  }

  #bindPointerEvents() {
    const canvas = this.#canvas;
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => this.#startGesture(event);
    canvas.onpointermove = (event) => this.#continueGesture(event);
    canvas.onpointerup = (event) => this.#endGesture(event);
    canvas.onpointercancel = (event) => this.#endGesture(event);
    canvas.onpointerleave = () => {
      this.hoverPoint = null;
      this.requestDraw();
    };
    canvas.onwheel = (event) => {
      const pixels = event.deltaY * (event.deltaMode ? WHEEL_PIXELS_PER_LINE : 1);
      event.preventDefault();
      this.zoomBy(2 ** (-pixels / WHEEL_PIXELS_PER_DOUBLING), this.#getPosition(event));
    };
    for (const type of ["keydown", "keyup", "blur"]) {
      addEventListener(type, (event) => {
        if (event.key === " " || type === "blur") {
          this.#isSpacePressed = type === "keydown";
        }
      });
    }
  }

  #getPosition(event) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #startGesture(event) {
    const position = this.#getPosition(event);
    const isPrimary = event.button === 0 && !this.#isSpacePressed && !this.#pointers.size;
    document.activeElement?.blur();
    this.#selectRow(position[1]);
    this.#canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, position);
    this.#gesture?.handler?.cancel(); // a second finger turns a stroke into a pinch
    this.#gesture = { handler: isPrimary ? this.dragHandler : null, isClick: isPrimary, position };
    this.#gesture.handler?.start(this.#convertToPhoto(position));
    this.requestDraw();
  }

  #continueGesture(event) {
    const position = this.#getPosition(event);
    const previous = this.#pointers.get(event.pointerId);
    const gesture = this.#gesture;
    const measureDistance = (from, to) => Math.hypot(from[0] - to[0], from[1] - to[1]);
    if (!gesture) {
      this.#selectRow(position[1]);
    }
    this.hoverPoint = this.#convertToPhoto(position);
    this.requestDraw();
    if (!previous || !gesture) {
      return;
    }
    this.#pointers.set(event.pointerId, position);
    gesture.isClick &&= measureDistance(position, gesture.position) <= MAX_CLICK_DISTANCE_PX;
    if (gesture.handler) {
      gesture.handler.extend(this.hoverPoint);
    } else if (!gesture.isClick) {
      const shift = position.map((value, axis) => (value - previous[axis]) / this.#pointers.size);
      const other = [...this.#pointers.values()].find((point) => point !== position);
      this.#transformView(new DOMMatrix().translate(...shift));
      if (other) {
        const ratio = measureDistance(position, other) / (measureDistance(previous, other) || 1);
        this.zoomBy(ratio, [(position[0] + other[0]) / 2, (position[1] + other[1]) / 2]);
      }
    }
  }

  #endGesture(event) {
    const gesture = this.#gesture;
    this.#pointers.delete(event.pointerId);
    if (!gesture || this.#pointers.size) {
      return;
    }
    this.#gesture = null;
    if (event.type === "pointercancel") {
      gesture.handler?.cancel();
    } else if (gesture.handler) {
      gesture.handler.finish();
    } else if (gesture.isClick) {
      this.onClick(this.#convertToPhoto(gesture.position));
    }
    this.requestDraw();
  }
}

/** Return a closed path through each of `rings`, which are flat lists of x and y. */
export function createPath(rings) {
  return new Path2D(rings.map((ring) => `M${ring.join(" ")}Z`).join(""));
}
