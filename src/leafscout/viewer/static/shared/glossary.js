// Explanations of terms, shown wherever an element has `data-term` or `data-hint`.

import { clamp, createElement, formatIdentifier, getElement } from "./dom.js";

const TOOLTIP_MARGIN_PX = 8;

export const TERMS = {
  severity: "The percentage of the leaf's area that is affected.",
  necrotic: "Dead tissue: brown, black or bleached.",
  chlorotic: "Yellowed tissue, which is alive but has lost its green.",
  mildew: "A white or grey fungal coating on the leaf.",
  eaten: "Tissue that is missing: holes and bites.",
  lesion: "One connected patch of affected tissue.",
  interval: "A rater's figure would lie in this range for about nine photos in ten.",
  segment: "A patch of similar colour and texture, which one click marks as a whole.",
  profile: "A small file that holds your own definition of disease, to use on any photos.",
  yellowing: "How far the hue has moved from the first frame's green (0) to yellow or brown (100).",
  event: "A change that was large enough, and lasted long enough, to be reported.",
  tagger: "A classifier, trained on your labels, that labels new photos.",
  category: "A crop and plant part, such as tea leaves. A group's name is its photos' category.",
  precision: "Of the photos that the tagger gave this label, the share that you gave it too.",
  recall: "Of the photos that you gave this label, the share that the tagger found.",
  F1: "One score that combines precision and recall. 1 is perfect.",
  doubtful: "The photo fits another group almost as well. It trains only if you label it.",
  outlier: "The photo is unlike the rest of its group. It trains only if you label it.",
  duplicate: "The same file as another photo. It trains only if you label it.",
  "near duplicate": "A copy or repeat shot of another photo. It trains only if you label it.",
};

/** Create an element that shows `text`, and explains `term` on hover or focus. */
export function createTerm(term, text = term) {
  const element = createElement("span", {}, text);
  if (Object.hasOwn(TERMS, term)) {
    element.tabIndex = 0;
    element.dataset.term = term;
  }
  return element;
}

/** Create a badge for a flag, explained by `hint` or else by its term. */
export function createFlagBadge(flag, hint) {
  const badge = createElement("span", { className: "flag" }, formatIdentifier(flag));
  badge.dataset.hint = hint ?? TERMS[formatIdentifier(flag)] ?? "";
  return badge;
}

function updateTooltip(event) {
  const tooltip = getElement("tooltip");
  const anchor = event.target.closest?.("[data-term], [data-hint]");
  const text = anchor && (anchor.dataset.hint ?? TERMS[anchor.dataset.term]);
  if (!tooltip) {
    return;
  }
  tooltip.hidePopover();
  if (text) {
    tooltip.textContent = text;
    tooltip.showPopover();
    const { left, top, bottom } = anchor.getBoundingClientRect();
    const { offsetWidth, offsetHeight } = tooltip;
    const fitsBelow = bottom + offsetHeight + TOOLTIP_MARGIN_PX < innerHeight;
    const y = fitsBelow ? bottom + TOOLTIP_MARGIN_PX : top - offsetHeight - TOOLTIP_MARGIN_PX;
    const x = clamp(left, TOOLTIP_MARGIN_PX, innerWidth - offsetWidth - TOOLTIP_MARGIN_PX);
    tooltip.style.translate = `${x}px ${y}px`;
  }
}

export function enableTooltips() {
  document.addEventListener("pointerover", updateTooltip);
  document.addEventListener("focusin", updateTooltip);
}
