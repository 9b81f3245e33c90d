// Values derived from the current account's records.

import { getReportKind } from "./components/report-kinds.js";
import { capitalizeText, formatDate, getLanguage, joinDetails } from "./i18n.js";
import { state } from "./state.js";

function translateTerm(term) {
  const names = new Map(Object.entries(state.value.records?.names?.[getLanguage()] ?? {}));
  return names.get(term) ?? term;
}

/** Return the capitalized local name of a crop, category or diagnosis, or else `term` itself. */
export function getLocalName(term) {
  return capitalizeText(translateTerm(term));
}

/** Return the local form of `className`, which is a term, `category: label`, or free text. */
export function getLocalClassName(className) {
  return capitalizeText(className.split(": ").map(translateTerm).join(": "));
}

/**
 * Return a name that distinguishes the plot `plotId` (a number or a form value) from the farmer's
 * others, or undefined. It includes the farm if there are several, and the ID as a last resort.
 */
export function getPlotName(plotId) {
  const plots = state.value.records?.plots ?? [];
  const plot = plots.find(({ id }) => id === Number(plotId));
  if (!plot) {
    return undefined;
  }
  const hasSeveralFarms = plots.some(({ farm }) => farm !== plot.farm);
  const isAmbiguous = plots.some(
    ({ id, name, farm }) => id !== plot.id && name === plot.name && farm === plot.farm,
  );
  return joinDetails([plot.name, hasSeveralFarms && plot.farm, isAmbiguous && `#${plot.id}`]);
}

/** Return the stored draft of `kind`, or undefined. */
export function findDraft(kind) {
  return state.value.drafts.find((draft) => draft.kind === kind);
}

/** Format the plot's name, if it is known, and the date of `timestamp` as one line. */
export function formatPlotAndDate(plotId, timestamp) {
  return joinDetails([getPlotName(plotId), formatDate(timestamp)]);
}

/** Return the entry for the spray or fertiliser that `report` recorded, or undefined. */
export function findInputEntry(report) {
  return state.value.records.inputs.find((entry) => entry.report_id === report.id);
}

/** Return the diagnosis of `report`, or else its product, or else the label of its kind. */
export function getReportTitle(report) {
  if (report.problem) {
    return getLocalName(report.problem);
  }
  const product = findInputEntry(report)?.product;
  return product ? capitalizeText(product) : getReportKind(report.kind).label;
}
