// Making a profile from the corrections, previewing its effect, and applying it.

import { postJson } from "../shared/api.js";
import {
  createElement,
  createSwatch,
  formatCount,
  formatPercent,
  showMessage,
} from "../shared/dom.js";
import { editQueue } from "../shared/edits.js";
import { createTerm } from "../shared/glossary.js";
import { showThumbnail } from "../shared/grid.js";
import { runJob } from "../shared/jobs.js";
import { getImageUrl } from "./gallery.js";

function formatPoints(value) {
  return `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)} points`;
}

function describeEffect(candidate) {
  if (candidate.is_identity) {
    return "Your corrections teach nothing yet: mark tissue that is wrong, or rate more photos.";
  }
  if (!candidate.tested_count) {
    return "You have corrected every photo, so there is no other to try it on.";
  }
  const sample = `${candidate.tested_count} of the ${formatCount(candidate.other_count, "other photo")}`;
  return (
    `Tried on ${sample}, it moves severity by ${formatPoints(candidate.mean_change)} on average. ` +
    "These move most. If one gets worse, go back and correct it, or remove the mark that misled it."
  );
}

function createFigure(url, title, percent) {
  const thumbnail = createElement("div", { className: "thumbnail" });
  const caption = [`${title} `, createElement("b", {}, formatPercent(percent))];
  showThumbnail(thumbnail, url);
  return createElement("figure", {}, thumbnail, createElement("figcaption", {}, ...caption));
}

export class Teaching {
  #ui;
  #actions;
  #renderedKey = null;

  constructor(ui, results, actions) {
    const symptoms = results.tissues.filter((tissue) => tissue.is_symptom);
    this.#ui = ui;
    this.#actions = actions;
    ui.teachingLegend.append(
      ...symptoms.map(({ name, color }) =>
        createElement("span", {}, createSwatch(color), createTerm(name)),
      ),
    );
    ui.discard.onclick = () => actions.navigate("");
    if (results.saves_profile_only) {
      ui.apply.textContent = "Save profile and finish";
      ui.apply.onclick = () => this.#saveProfile();
    } else {
      ui.apply.textContent = "Apply, and measure again";
      ui.apply.onclick = () => this.#applyProfile();
    }
  }

  /** Fit a profile without applying it, and return whether there is one to show. */
  async fitCandidate() {
    await editQueue.waitUntilIdle();
    const isDone = await runJob("severity/teach");
    await this.#actions.reload();
    return isDone;
  }

  render(candidate) {
    const ui = this.#ui;
    const key = `${candidate?.key} ${ui.overlay.checked}`;
    if (ui.teaching.hidden || key === this.#renderedKey) {
      return;
    }
    this.#renderedKey = key;
    const links = candidate.sources.flatMap(({ id, file, reason }, index) => [
      index ? ", " : "",
      createElement("a", { href: `#${id}` }, file),
      reason ? ` (not used: ${reason})` : "",
    ]);
    const replacement = candidate.replaces ? `. It replaces the profile ${candidate.replaces}` : "";
    ui.teachingSummary.textContent = describeEffect(candidate);
    ui.teachingSources.replaceChildren("Taught from ", ...links, `${replacement}.`);
    ui.changes.replaceChildren(
      ...candidate.changes.map((change) => this.#createCard(change, candidate.key)),
    );
  }

  #createCard(change, key) {
    const getUrl = (name) => getImageUrl(change, this.#ui.overlay.checked ? name : "preview");
    return createElement(
      "article",
      { className: "card change" },
      createElement(
        "div",
        { className: "row" },
        createElement("b", {}, formatPoints(change.after - change.before)),
        createElement("a", { className: "clipped grow", href: `#${change.id}` }, change.file),
      ),
      createFigure(getUrl(`overlay?v=${change.version}`), "Before", change.before),
      createFigure(getUrl(`candidate?v=${key}`), "After", change.after),
    );
  }

  async #applyProfile() {
    if (await runJob("severity/apply")) {
      await this.#actions.reload();
      this.#actions.navigate("");
      showMessage(
        "Measured again. The profile is corrections/profile.json in the results.",
        "note",
      );
    }
  }

  async #saveProfile() {
    const { path } = await postJson("severity/save");
    this.#actions.showFarewell(`The profile is saved as ${path}. You can close this page.`);
  }
}
