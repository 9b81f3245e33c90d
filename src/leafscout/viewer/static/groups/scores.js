// The dialog with a trained tagger's scores.

import { createRow, formatCount, formatPercent } from "../shared/dom.js";

export function showScores(ui, training, suspectCount) {
  const formatScore = (value) => value?.toFixed(2) ?? "";
  const { recall: accuracy } = training.scores.at(-1);
  const rows = training.scores.map((score) =>
    createRow([
      [score.category, score.label].filter(Boolean).join(" / "),
      score.tested,
      ...[score.precision, score.recall, score.f1].map(formatScore),
      score.reason,
    ]),
  );
  ui.accuracy.textContent = formatPercent(accuracy === null ? null : 100 * accuracy);
  ui.scoreRows.replaceChildren(...rows);
  ui.taggerPath.textContent = training.tagger;
  ui.showSuspects.hidden = !suspectCount;
  ui.showSuspects.textContent = `Check ${formatCount(suspectCount, "doubtful label")}`;
  ui.scores.showModal();
}
