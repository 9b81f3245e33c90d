// A photo's figures, verdict, corrections, leaves and lesions.

import {
  createElement,
  createRow,
  createSwatch,
  formatCount,
  formatPercent,
  setIdleValue,
  splitFlags,
} from "../shared/dom.js";
import { createFlagBadge, createTerm } from "../shared/glossary.js";
import { formatSeverity } from "./gallery.js";

const LESION_PAGE_SIZE = 30;
const PERCENT_PATTERN = /^(\d+[.,]?\d*|[.,]\d+)\s*%?$/;
const ORGAN_NOUNS = { leaf: ["leaf", "leaves"], fruit: ["fruit", "fruit"], plant: ["plant"] };

/** Call `onValue` with each percentage that is typed, or null. A comma is a decimal separator. */
function bindPercentInput(input, onValue) {
  input.oninput = () => input.setCustomValidity("");
  input.onchange = () => {
    const text = input.value.normalize("NFKC").trim();
    const value = Number(PERCENT_PATTERN.exec(text)?.[1].replace(",", "."));
    if (!text || value <= 100) {
      onValue(text ? value : null);
    } else {
      input.setCustomValidity("Type a number from 0 to 100, or nothing.");
      setTimeout(() => input.reportValidity());
    }
  };
}

function describeEdit(edit) {
  return {
    stroke: `Painted ${edit.tissue}`,
    region: `Marked a region as ${edit.tissue}`,
    split: "Split a leaf",
    join: "Joined leaves",
    exclusion: edit.excluded ? "Excluded a leaf" : "Included a leaf",
    rating: `Rated a leaf: ${formatPercent(edit.severity_percent)}`,
  }[edit.kind];
}

function describeSource({ photo, figures }) {
  if (photo.is_by_user) {
    return [`yours; measured ${formatPercent(figures.measured_percent)}`];
  }
  if (figures.severity_high === null) {
    return photo.status === "ok" ? [createTerm("severity")] : [];
  }
  const range = [figures.severity_low, figures.severity_high].map(formatPercent).join(" to ");
  return [createTerm("severity"), ", ", createTerm("interval", `likely ${range}`)];
}

export class Panel {
  #ui;
  #results;
  #sendEdit;
  #pickRow;
  #details = null;
  #lesionLimit = LESION_PAGE_SIZE;

  constructor(ui, results, sendEdit, pickRow) {
    this.#ui = ui;
    this.#results = results;
    this.#sendEdit = sendEdit;
    this.#pickRow = pickRow;
    bindPercentInput(ui.figure, (value) => sendEdit({ verdict: { severity_percent: value } }));
    ui.exclude.onchange = () => sendEdit({ verdict: { excluded: ui.exclude.checked } });
    ui.note.onchange = () => sendEdit({ verdict: { note: ui.note.value.trim() } });
  }

  render(details, selection) {
    const ui = this.#ui;
    const { photo, verdict } = details;
    if (photo.id !== this.#details?.photo.id) {
      this.#lesionLimit = LESION_PAGE_SIZE;
      ui.figure.setCustomValidity("");
      ui.leaves.replaceChildren();
      document.activeElement.blur();
    }
    this.#details = details;
    ui.severity.textContent = formatSeverity(photo);
    ui.source.replaceChildren(...describeSource(details));
    setIdleValue(ui.figure, verdict.severity_percent ?? "");
    setIdleValue(ui.note, verdict.note);
    ui.exclude.checked = verdict.excluded;
    this.#renderFigures();
    this.#renderEdits();
    this.#renderLeaves(selection);
    this.#renderLesions(selection);
  }

  revealSelection() {
    for (const row of this.#ui.inspector.querySelectorAll("tr.picked")) {
      row.scrollIntoView({ block: "nearest", container: "nearest" });
    }
  }

  #renderFigures() {
    const { photo, figures } = this.#details;
    const parts = this.#results.tissues
      .map(({ name, color }) => ({ name, color, percent: figures[`${name}_percent`] ?? null }))
      .filter(({ percent }) => percent !== null)
      .map(({ name, color, percent }) =>
        createElement(
          "span",
          {},
          createSwatch(color),
          createTerm(name),
          ` ${formatPercent(percent)}`,
        ),
      );
    const notes = splitFlags(photo.flags).map((flag) =>
      createElement("li", {}, createFlagBadge(flag), this.#results.flag_descriptions[flag] ?? ""),
    );
    const reasons = [figures.reason, this.#details.warning].filter(Boolean);
    this.#ui.parts.replaceChildren(...parts);
    this.#ui.flags.replaceChildren(
      ...reasons.map((text) => createElement("li", {}, text)),
      ...notes,
    );
  }

  #renderEdits() {
    const { edits } = this.#details;
    const rows = edits.toReversed().map((edit) => {
      const onclick = () => this.#sendEdit({ remove: edit.id });
      return createElement(
        "div",
        {},
        createElement("span", { className: "grow" }, describeEdit(edit)),
        createElement("button", { onclick }, "Remove"),
      );
    });
    this.#ui.editSection.hidden = !edits.length;
    this.#ui.editCount.textContent = formatCount(edits.length, "correction");
    this.#ui.edits.replaceChildren(...rows);
  }

  #createLeafRow(index) {
    const getLeaf = () => this.#details.leaves[index];
    const addEdit = (edit) => this.#sendEdit({ add: { ...edit, point: getLeaf().anchor } });
    const figure = createElement("input", { className: "percent", inputMode: "decimal" });
    const exclude = createElement("input", { type: "checkbox" });
    const pickLeaf = (event) =>
      event.target.matches("input") || this.#pickRow({ leaf: getLeaf().leaf });
    bindPercentInput(figure, (value) => addEdit({ kind: "rating", severity_percent: value }));
    exclude.onchange = () => addEdit({ kind: "exclusion", excluded: exclude.checked });
    return createRow([createElement("button", { className: "link" }), "", "", figure, exclude], {
      onclick: pickLeaf,
    });
  }

  /** Update the rows in place, so that typing in one is not interrupted. */
  #renderLeaves(selection) {
    const ui = this.#ui;
    const { leaves, can_correct: canCorrect } = this.#details;
    ui.leafSection.hidden = !leaves.length;
    ui.leafTitle.textContent = formatCount(leaves.length, ...ORGAN_NOUNS[this.#results.organ]);
    while (ui.leaves.rows.length > leaves.length) {
      ui.leaves.deleteRow(-1);
    }
    for (const [index, leaf] of leaves.entries()) {
      const row = ui.leaves.rows[index] ?? ui.leaves.appendChild(this.#createLeafRow(index));
      const [figure, exclude] = row.querySelectorAll("input");
      row.classList.toggle("picked", leaf.leaf === selection.leaf);
      row.cells[0].firstChild.textContent = leaf.leaf;
      row.cells[1].textContent = formatPercent(leaf.severity_percent);
      row.cells[2].textContent = leaf.lesion_count ?? "–";
      setIdleValue(figure, leaf.rating ?? "");
      exclude.checked = leaf.excluded;
      figure.ariaLabel = `Figure of leaf ${leaf.leaf}`;
      exclude.ariaLabel = `Exclude leaf ${leaf.leaf}`;
      figure.disabled = !canCorrect || !leaf.outline.length;
      exclude.disabled = figure.disabled;
    }
  }

  #renderLesions(selection) {
    const ui = this.#ui;
    const hasSeveralLeaves = this.#details.leaves.length > 1;
    const lesions = this.#details.lesions.filter(({ leaf }) => leaf === (selection.leaf ?? leaf));
    const isPicked = ({ leaf, lesion }) => leaf === selection.leaf && lesion === selection.lesion;
    const hasScale = lesions.some((lesion) => lesion.area_mm2 !== null);
    const limit = Math.max(this.#lesionLimit, lesions.findIndex(isPicked) + 1);
    const rows = lesions.slice(0, limit).map((item) => {
      const { leaf, lesion, symptom } = item;
      const { color } = this.#results.tissues.find(({ name }) => name === symptom);
      const number = hasSeveralLeaves ? `${leaf}.${lesion}` : lesion;
      return createRow(
        [
          createElement("button", { className: "link" }, number),
          createElement("span", {}, createSwatch(color), symptom),
          hasScale ? item.area_mm2.toFixed(2) : item.pixels.toLocaleString("en"),
        ],
        {
          className: isPicked(item) ? "picked" : "",
          onclick: () => this.#pickRow({ leaf, lesion }),
        },
      );
    });
    const scope = hasSeveralLeaves && selection.leaf ? ` on no. ${selection.leaf}` : "";
    ui.lesionSection.hidden = !lesions.length;
    ui.lesionTitle.textContent = `${formatCount(lesions.length, "lesion")}${scope}, largest first`;
    ui.areaHeading.textContent = hasScale ? "mm²" : "Pixels";
    ui.lesions.replaceChildren(...rows);
    ui.moreLesions.hidden = lesions.length <= limit;
    ui.moreLesions.onclick = () => {
      this.#lesionLimit = 2 * limit;
      this.#renderLesions(selection);
    };
  }
}
