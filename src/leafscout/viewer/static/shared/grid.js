// A scrolling grid of photo tiles, of which only the visible ones exist.

import { clamp, createElement } from "./dom.js";
import { computeFoldedRows, drawRows, isNarrow } from "./folding.js";

const GAP_PX = 10;
const CAPTION_HEIGHT_PX = 48;
const IMAGE_ASPECT_RATIO = 4 / 3;
const MIN_COLUMN_COUNT = 2;
const OVERSCAN_ROW_COUNT = 1;
const FOLDED_WIDTH_PX = 560;

function drawFoldedImage(image, size) {
  const width = FOLDED_WIDTH_PX;
  const height = width / IMAGE_ASPECT_RATIO;
  const canvas = createElement("canvas", { width, height });
  const context = canvas.getContext("2d");
  drawRows(context, computeFoldedRows(size, width, height), () => context.drawImage(image, 0, 0));
  return canvas;
}

/** Show the image at `url` in `container`, or nothing if `url` is null. */
export function showThumbnail(container, url) {
  if (container.dataset.url === String(url)) {
    return;
  }
  container.dataset.url = url;
  if (!url) {
    container.replaceChildren("No image");
    return;
  }
  const image = createElement("img", { alt: "", draggable: false, decoding: "async" });
  image.onload = () => {
    const size = [image.naturalWidth, image.naturalHeight];
    if (container.dataset.url === url) {
      container.replaceChildren(isNarrow(size) ? drawFoldedImage(image, size) : image);
    }
  };
  image.src = url;
}

export class PhotoGrid {
  items = [];
  cursor = 0;
  columnCount = MIN_COLUMN_COUNT;
  #container;
  #content = createElement("div", { className: "grid-content" });
  #tiles = new Map();
  #options;
  #tileWidth = 0;
  #rowHeight = 1;

  /**
   * `options.sizeInput` holds the minimum tile width in pixels. `options.describeItem(item)`
   * returns {imageUrl, title, caption, classNames}; `options.onClick` gets an index and the event.
   */
  constructor(container, options) {
    this.#container = container;
    this.#options = options;
    container.append(this.#content);
    container.onscroll = () => this.#renderVisibleTiles(false);
    options.sizeInput.oninput = () => this.render();
    new ResizeObserver(() => this.render()).observe(container);
  }

  setItems(items) {
    this.items = items;
    this.cursor = 0;
    this.#container.scrollTop = 0;
    this.render();
  }

  /** Put the keyboard's cursor on `index`, and scroll it into view. */
  moveCursor(index) {
    this.cursor = clamp(index, 0, this.items.length - 1);
    this.render();
    const top = Math.floor(this.cursor / this.columnCount) * this.#rowHeight;
    const minScrollTop = top + this.#rowHeight + 2 * GAP_PX - this.#container.clientHeight;
    this.#container.scrollTop = clamp(this.#container.scrollTop, minScrollTop, top);
  }

  get cursorShortcut() {
    return {
      keys: ["←", "→", "↑", "↓"],
      description: "Move between photos",
      run: (index) => {
        this.moveCursor(this.cursor + [-1, 1, -this.columnCount, this.columnCount][index]);
      },
    };
  }

  render() {
    const width = this.#content.clientWidth + GAP_PX;
    if (!this.#container.clientHeight) {
      return;
    }
    const minTileWidth = this.#options.sizeInput.valueAsNumber;
    this.columnCount = Math.max(MIN_COLUMN_COUNT, Math.floor(width / (minTileWidth + GAP_PX)));
    this.#tileWidth = width / this.columnCount - GAP_PX;
    this.#rowHeight = this.#tileWidth / IMAGE_ASPECT_RATIO + CAPTION_HEIGHT_PX + GAP_PX;
    const rowCount = Math.ceil(this.items.length / this.columnCount);
    this.#content.style.height = `${rowCount * this.#rowHeight}px`;
    this.#renderVisibleTiles(true);
  }

  #renderVisibleTiles(isUpdateNeeded) {
    const { scrollTop, clientHeight } = this.#container;
    const firstRow = Math.floor(scrollTop / this.#rowHeight) - OVERSCAN_ROW_COUNT;
    const endRow = Math.ceil((scrollTop + clientHeight) / this.#rowHeight) + OVERSCAN_ROW_COUNT;
    const start = Math.max(0, firstRow * this.columnCount);
    const end = Math.min(this.items.length, endRow * this.columnCount);
    for (const [index, tile] of this.#tiles) {
      if (index < start || index >= end) {
        tile.remove();
        this.#tiles.delete(index);
      }
    }
    for (let index = start; index < end; index += 1) {
      if (!this.#tiles.has(index)) {
        this.#updateTile(this.#createTile(index), index);
      } else if (isUpdateNeeded) {
        this.#updateTile(this.#tiles.get(index), index);
      }
    }
  }

  #createTile(index) {
    const tile = createElement(
      "figure",
      { onclick: (event) => this.#options.onClick(index, event) },
      createElement("div", { className: "thumbnail" }),
      createElement("figcaption", { className: "clipped" }),
      createElement("div", { className: "name clipped soft" }),
    );
    this.#tiles.set(index, tile);
    this.#content.append(tile);
    return tile;
  }

  #updateTile(tile, index) {
    const { imageUrl, title, caption, classNames } = this.#options.describeItem(this.items[index]);
    const [thumbnail, captionElement, nameElement] = tile.children;
    const x = (index % this.columnCount) * (this.#tileWidth + GAP_PX);
    const y = Math.floor(index / this.columnCount) * this.#rowHeight;
    tile.className = ["tile", index === this.cursor && "cursor", ...classNames]
      .filter(Boolean)
      .join(" ");
    tile.style.translate = `${x}px ${y}px`;
    tile.style.width = `${this.#tileWidth}px`;
    tile.style.height = `${this.#rowHeight - GAP_PX}px`;
    showThumbnail(thumbnail, imageUrl);
    captionElement.replaceChildren(...caption);
    nameElement.title = title;
    nameElement.replaceChildren(createElement("bdi", {}, title));
  }
}
