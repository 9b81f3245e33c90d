// Which leaves changed first and worst, and the events of one leaf or of a single plant.

import { createElement, createRow, formatCount, formatPercent } from "../shared/dom.js";

const MAX_EVENT_COUNT = 50;

/** Format the camera's local time of a frame or event, or else its number. */
export function formatTime({ time, frame }) {
  return time ? time.slice(0, 16).replace("T", " ") : `frame ${frame}`;
}

export function renderLeaves(ui, series, pickedLeaf, pickLeaf) {
  const leaves = series.leaves.toSorted(
    (a, b) => (ui.leafOrder.value === "worst") * (b.severity_percent - a.severity_percent),
  );
  const rows = leaves.map(({ leaf, onset, kind, severity_percent: percent }) =>
    createRow(
      [
        createElement("button", { className: "link" }, leaf),
        onset ? formatTime(onset) : "–",
        kind ?? "none",
        formatPercent(percent),
      ],
      { className: leaf === pickedLeaf ? "picked" : "", onclick: () => pickLeaf(leaf) },
    ),
  );
  const changedCount = leaves.filter((leaf) => leaf.onset).length;
  ui.leafSection.hidden = leaves.length < 2;
  ui.leafTitle.textContent = `${changedCount} of ${leaves.length} leaves changed`;
  ui.leaves.replaceChildren(...rows);
}

/** In a tray, list the events of `pickedLeaf`, or without one only those of no leaf. */
export function renderEvents(ui, series, pickedLeaf, showFrame) {
  const isTray = series.leaves.length > 1;
  const events = series.events.filter(({ leaf }) => !isTray || leaf === pickedLeaf);
  const items = events
    .slice(-MAX_EVENT_COUNT)
    .map((event) =>
      createElement(
        "button",
        { onclick: () => showFrame(event.frame) },
        createElement("b", {}, `${event.kind}, ${formatPercent(event.area_percent)}`),
        ` ${formatTime(event)}`,
        createElement("span", { className: "soft" }, event.meaning),
      ),
    );
  ui.eventTitle.textContent = pickedLeaf
    ? `${formatCount(events.length, "event")} on leaf ${pickedLeaf}`
    : formatCount(series.events.length, "event");
  ui.eventHint.hidden = !isTray || pickedLeaf !== null;
  ui.events.replaceChildren(...items);
}
