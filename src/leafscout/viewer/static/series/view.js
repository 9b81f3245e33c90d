// Scrubbing through a monitored series, with the photo, the overlay and the curve together.

import { getJson } from "../shared/api.js";
import {
  clamp,
  createElement,
  createSwatch,
  formatCount,
  formatIdentifier,
  formatPercent,
  loadMarkup,
  setOptions,
} from "../shared/dom.js";
import { createTerm, TERMS } from "../shared/glossary.js";
import { loadImage } from "../shared/images.js";
import { bindShortcuts } from "../shared/shortcuts.js";
import { Stage } from "../shared/stage.js";
import { Chart } from "./chart.js";
import { formatTime, renderEvents, renderLeaves } from "./summary.js";

const PLAY_INTERVAL_MS = 180;
const PICK_DISTANCE_PX = 40;
const PICKED_RADIUS_PX = 15;
const OVERLAY_OPACITY = 0.7;

export async function createView(container) {
  const view = new SeriesView(await loadMarkup(container, new URL("view.html", import.meta.url)));
  await view.reload();
  return view;
}

class SeriesView {
  #ui;
  #stage;
  #chart;
  #symptoms = [];
  #series = null;
  #index = 0;
  #shown = null; // the frame on the stage, which lags behind `#index` while scrubbing
  #isLoading = false;
  #pickedLeaf = null;
  #playTimer = null;

  constructor(ui) {
    this.#ui = ui;
    this.#stage = new Stage(ui.stage);
    this.#stage.onDraw = (context) => this.#drawOverlay(context);
    this.#stage.onClick = (point) => this.#pickNearestLeaf(point);
    this.#chart = new Chart(ui.chart, (index) => this.#showFrame(index));
    const stepFrame = (step) => this.#showFrame(this.#index + step);
    ui.series.onchange = () => this.reload();
    ui.quantity.onchange = () => this.#renderSeries();
    ui.leafOrder.onchange = () => this.#renderSeries();
    ui.overlay.onchange = () => this.#stage.requestDraw();
    ui.frame.oninput = () => this.#showFrame(ui.frame.valueAsNumber);
    ui.previous.onclick = () => stepFrame(-1);
    ui.next.onclick = () => stepFrame(1);
    ui.play.onclick = () => this.#togglePlayback();
    bindShortcuts(
      [
        {
          keys: ["←", "→"],
          description: "Previous or next frame",
          run: (i) => stepFrame(i ? 1 : -1),
        },
        {
          keys: ["Home", "End"],
          description: "First or last frame",
          run: (index) => this.#showFrame(index ? Infinity : 0),
        },
        { keys: ["Space"], description: "Play or pause", run: () => this.#togglePlayback() },
        { keys: ["O"], description: "Show or hide the overlay", run: () => ui.overlay.click() },
        { keys: ["Esc"], description: "Pick no leaf", run: () => this.#pickLeaf(null) },
        ...this.#stage.shortcuts,
      ],
      () => this.#series,
    );
  }

  /** Load the selected series. If its last frame was shown, follow the frames that have arrived. */
  async reload() {
    const ui = this.#ui;
    const { series, symptoms } = await getJson("series");
    this.#symptoms = symptoms;
    ui.empty.hidden = series.length > 0;
    ui.content.hidden = !series.length;
    setOptions(
      ui.series,
      series.map(({ id, name }) => [id, name]),
    );
    ui.series.hidden = series.length < 2;
    if (series.length) {
      const previous = this.#series;
      this.#series = await getJson(`series/${ui.series.value}`);
      const isSameSeries = previous?.id === this.#series.id;
      const keepsIndex = isSameSeries && this.#index < previous.frames.length - 1;
      this.#pickedLeaf = isSameSeries ? this.#pickedLeaf : null;
      ui.frame.max = this.#series.frames.length - 1;
      this.#renderSeries();
      this.#showFrame(keepsIndex ? this.#index : Infinity);
    }
  }

  #renderSeries() {
    const { frames, events, leaf_curves: leafCurves, positions } = this.#series;
    const column = this.#ui.quantity.value;
    this.#ui.quantity.dataset.hint = TERMS[column.split("_")[0]] ?? "";
    const curves = Object.entries(leafCurves).map(([leaf, curve]) => ({
      style: Number(leaf) === this.#pickedLeaf ? "picked" : "leaf",
      points: curve.frame.map((frame, index) => [frame, curve[column][index]]),
    }));
    curves.push({ style: "curve", points: frames.map((frame, index) => [index, frame[column]]) });
    this.#chart.setData({
      positions,
      getLabel: (index) => formatTime(frames[index]),
      curves: curves.sort((a, b) => (a.style === "picked") - (b.style === "picked")),
      eventFrames: new Set(
        events.filter(({ leaf }) => leaf === (this.#pickedLeaf ?? leaf)).map(({ frame }) => frame),
      ),
    });
    renderLeaves(this.#ui, this.#series, this.#pickedLeaf, (leaf) => {
      const { onset } = this.#series.leaves.find((summary) => summary.leaf === leaf);
      this.#pickLeaf(leaf === this.#pickedLeaf ? null : leaf);
      this.#showFrame(this.#pickedLeaf && onset ? onset.frame : this.#index);
    });
    renderEvents(this.#ui, this.#series, this.#pickedLeaf, (index) => this.#showFrame(index));
  }

  #pickLeaf(leaf) {
    this.#pickedLeaf = leaf;
    this.#renderSeries();
    this.#stage.requestDraw();
  }

  #pickNearestLeaf([x, y]) {
    const [nearest] = this.#listLeafCenters()
      .map(([leaf, center]) => ({ leaf, distance: Math.hypot(center[0] - x, center[1] - y) }))
      .sort((a, b) => a.distance - b.distance);
    this.#pickLeaf(nearest?.distance * this.#stage.scale <= PICK_DISTANCE_PX ? nearest.leaf : null);
  }

  #togglePlayback() {
    const lastIndex = this.#series.frames.length - 1;
    const playNextFrame = () => {
      if (this.#index >= lastIndex) {
        this.#togglePlayback();
      } else if (!this.#isLoading) {
        this.#showFrame(this.#index + 1);
      }
    };
    clearInterval(this.#playTimer);
    this.#playTimer = this.#playTimer ? null : setInterval(playNextFrame, PLAY_INTERVAL_MS);
    this.#ui.play.textContent = this.#playTimer ? "Pause" : "Play";
    if (this.#playTimer && this.#index === lastIndex) {
      this.#showFrame(0);
    }
  }

  /** Move to a frame. One frame loads at a time, so fast scrubbing skips those in between. */
  async #showFrame(index) {
    const { frames } = this.#series;
    this.#index = clamp(index, 0, frames.length - 1);
    this.#ui.frame.value = this.#index;
    this.#ui.position.textContent = formatCount(frames.length, "frame");
    this.#chart.setCursor(this.#index);
    if (this.#isLoading) {
      return;
    }
    this.#isLoading = true;
    try {
      while (this.#shown?.frame !== this.#series.frames[this.#index]) {
        this.#renderFrame(await this.#loadFrame(this.#series.frames[this.#index]));
      }
    } finally {
      this.#isLoading = false;
    }
  }

  async #loadFrame(frame) {
    const path = `series/${this.#series.id}/frames/${frame.frame}`;
    const details = await getJson(path);
    const getUrl = (name) => `api/${path}/${name}?v=${details.version}`;
    const [photo, tissue] = await Promise.all([
      details.has_photo ? loadImage(getUrl("screen")) : null,
      details.has_overlay ? loadImage(getUrl("tissue")) : null,
    ]);
    return { frame, details, photo, tissue, largerUrls: photo ? [getUrl("full")] : [] };
  }

  #renderFrame(shown) {
    const ui = this.#ui;
    const { frame, details, photo, tissue, largerUrls } = shown;
    const { naturalWidth = 1, naturalHeight = 1 } = photo ?? tissue ?? {};
    const parts = this.#symptoms.map(({ name, color }) => {
      const text = ` ${formatPercent(details.record[`${name}_percent`])}`;
      return createElement("span", {}, createSwatch(color), createTerm(name), text);
    });
    this.#shown = shown;
    this.#stage.showPhoto(photo, [naturalWidth, naturalHeight], largerUrls, { keepsView: true });
    ui.time.textContent = formatTime(frame);
    ui.file.textContent = details.record.file;
    ui.severity.textContent = formatPercent(frame.severity_percent);
    ui.parts.replaceChildren(...parts);
    ui.caption.textContent = [
      details.record.reason,
      formatIdentifier(details.record.flags ?? "").replaceAll(";", ", "),
      !photo && "This frame's photo is gone or has changed.",
      details.record.status === "ok" && !tissue && "An earlier release stored no overlay for it.",
    ]
      .filter(Boolean)
      .join(" ");
  }

  /** Return [leaf, point] pairs, if there are several leaves. */
  #listLeafCenters() {
    const entries = Object.entries(this.#shown?.details.leaf_centers ?? {});
    return (entries.length > 1 ? entries : []).map(([leaf, fractions]) => [
      Number(leaf),
      fractions.map((fraction, axis) => fraction * this.#stage.size[axis]),
    ]);
  }

  #drawOverlay(context) {
    const stage = this.#stage;
    if (!this.#shown?.tissue || !this.#ui.overlay.checked) {
      return;
    }
    stage.drawLayer(context, this.#shown.tissue, OVERLAY_OPACITY);
    for (const [leaf, center] of this.#listLeafCenters()) {
      if (leaf === this.#pickedLeaf) {
        const ring = new Path2D();
        ring.arc(...center, PICKED_RADIUS_PX / stage.scale, 0, 2 * Math.PI);
        stage.drawOutline(context, ring, "#ffe14d", 3);
      }
      stage.drawText(context, leaf, center);
    }
  }
}
