// Keyboard shortcuts, selection and drafts. Every form also works without this script.
const ROW_TOLERANCE_PIXELS = 8;
const GEOLOCATION_TIMEOUT_MS = 30_000;

const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const getCheckboxes = (root) => queryAll("[data-item][type=checkbox]", root);
let rangeAnchor = null;

function updateSelection() {
  const count = queryAll("[data-counted]:checked").length;
  for (const element of queryAll("[data-count]")) element.textContent = count;
  for (const element of queryAll("[data-needs-selection]")) element.disabled = !count;
}

function toggleAll(root) {
  const checked = !getCheckboxes(root).every((checkbox) => checkbox.checked);
  for (const checkbox of getCheckboxes(root)) checkbox.checked = checked;
}

function checkRange(from, to) {
  const indices = [from, to].map((checkbox) => getCheckboxes().indexOf(checkbox));
  for (const checkbox of getCheckboxes().slice(Math.min(...indices), Math.max(...indices) + 1)) checkbox.checked = to.checked;
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("button, input");
  if (!target) return;
  const dataset = target.dataset;
  if (dataset.confirm && !confirm(dataset.confirm)) event.preventDefault();
  if ("all" in dataset) toggleAll(target.closest("section"));
  if ("print" in dataset) print();
  if ("overlay" in dataset) target.ariaPressed = document.body.classList.toggle("show-overlay");
  if ("item" in dataset) {
    if (event.shiftKey && rangeAnchor) checkRange(rangeAnchor, target);
    rangeAnchor = target;
  }
  updateSelection();
});

// Disable submission while the checkbox is checked and the coordinates are pending.
function requestLocation(checkbox) {
  const setCoordinates = (coordinates) => {
    for (const name of ["latitude", "longitude"]) checkbox.form.elements[name].value = coordinates?.[name] ?? "";
    checkbox.form.querySelector("button.main").disabled = checkbox.checked && !coordinates;
  };
  const handlePosition = (position) => {
    checkbox.checked &&= Boolean(position.coords);
    setCoordinates(checkbox.checked ? position.coords : null);
  };
  setCoordinates(null);
  if (checkbox.checked) navigator.geolocation.getCurrentPosition(handlePosition, handlePosition, { timeout: GEOLOCATION_TIMEOUT_MS });
}

document.addEventListener("change", ({ target }) => {
  if ("locate" in target.dataset) requestLocation(target);
  if ("template" in target.dataset && target.value) applyTemplate(target);
});

function applyTemplate(select) {
  const textarea = select.form.elements.text;
  const texts = [textarea.defaultValue, "", ...[...select.options].map((option) => option.value)];
  if (!texts.includes(textarea.value) && !confirm(document.body.dataset.discardText)) return;
  textarea.value = select.value;
  saveDraft(textarea);
}

// Typed text stays in this tab until its form has been saved, or its user has signed out.
const DRAFT_PREFIX = "draft ";
const getDraftPrefix = (form) => `${DRAFT_PREFIX}${document.body.dataset.user} ${form.getAttribute("action") ?? location.pathname + location.search} `;
const getDraftKey = (textarea) => getDraftPrefix(textarea.form) + textarea.name;

function saveDraft(textarea) {
  sessionStorage.setItem(getDraftKey(textarea), textarea.value);
}

function deleteDrafts(prefix) {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
}

function restoreDrafts() {
  const submittedPrefix = sessionStorage.getItem("submittedDraft");
  sessionStorage.removeItem("submittedDraft");
  if (submittedPrefix && document.querySelector(".notice.success")) deleteDrafts(submittedPrefix);
  if (!document.body.dataset.user) deleteDrafts(DRAFT_PREFIX);
  for (const textarea of queryAll("textarea")) {
    const draft = sessionStorage.getItem(getDraftKey(textarea));
    if (!draft || draft === textarea.defaultValue) continue;
    textarea.value = draft;
    const note = Object.assign(document.createElement("div"), { className: "helptext" });
    note.textContent = document.body.dataset.restoredText;
    textarea.after(note);
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("textarea")) saveDraft(target);
});

// A typed diagnosis or severity is never restored, as it would look saved. Ask before dropping it.
document.addEventListener("submit", (event) => {
  const isEdited = (input) => input.form !== event.target && input.value !== input.defaultValue;
  if (queryAll("[data-guarded] input").some(isEdited) && !confirm(document.body.dataset.discardText)) {
    event.preventDefault();
  } else {
    sessionStorage.setItem("submittedDraft", getDraftPrefix(event.target));
  }
});

// Return the item nearest to `items[index]` in the row above (`step` < 0) or below.
function findInAdjacentRow(items, index, step) {
  const currentBounds = items[index].getBoundingClientRect();
  const getDistance = (item, side) => Math.abs(item.getBoundingClientRect()[side] - currentBounds[side]);
  const candidates = step > 0 ? items.slice(index + 1) : items.slice(0, index).reverse();
  const otherRows = candidates.filter((item) => getDistance(item, "top") > ROW_TOLERANCE_PIXELS);
  const row = otherRows.filter((item) => getDistance(item, "top") - getDistance(otherRows[0], "top") < ROW_TOLERANCE_PIXELS);
  return row.sort((a, b) => getDistance(a, "left") - getDistance(b, "left"))[0];
}

function moveFocus(key) {
  const items = queryAll("[data-item]");
  const index = items.indexOf(document.activeElement);
  const columnStep = { ArrowRight: 1, j: 1, ArrowLeft: -1, k: -1 }[key];
  const rowStep = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (!items.length || !(columnStep || rowStep)) return false;
  (index < 0 ? items[0] : columnStep ? items[index + columnStep] : findInAdjacentRow(items, index, rowStep))?.focus();
  return true;
}

function runShortcut(key) {
  const focused = document.activeElement;
  if (key === "a" && getCheckboxes().length) {
    toggleAll(focused.closest("section") ?? getCheckboxes()[0].closest("section"));
  } else if (key === "x" && focused.closest(".item")) {
    focused.closest(".item").querySelector("input")?.click();
  } else {
    const control = queryAll("[data-key]").find((element) => element.dataset.key === key);
    if (!control) return false;
    if (getCheckboxes().includes(focused) && !getCheckboxes().some((checkbox) => checkbox.checked)) focused.click();
    if (control.matches("input, textarea")) control.focus();
    else control.click();
    if (control.matches("input")) control.select(); // so that typing replaces its value
  }
  updateSelection();
  return true;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    if (key === "Escape") target.blur();
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.form.requestSubmit();
  } else if (!(event.ctrlKey || event.metaKey || event.altKey) && (moveFocus(key) || runShortcut(key))) {
    event.preventDefault();
  }
});

// After a photo grid is submitted, restore the focus to the same index.
document.addEventListener("submit", () => {
  sessionStorage.focusIndex = getCheckboxes().findIndex((checkbox) => checkbox.checked);
});
getCheckboxes()[Math.min(sessionStorage.focusIndex, getCheckboxes().length - 1)]?.focus();
sessionStorage.removeItem("focusIndex");

// On a phone, a table's rows become cards, and the table of weeks starts at the latest.
for (const cell of queryAll("table:not(.heatmap) tbody :is(th, td)")) {
  cell.dataset.heading = cell.closest("table").tHead.rows[0].cells[cell.cellIndex].textContent;
}
for (const table of queryAll(".heatmap")) table.parentElement.scrollLeft = table.scrollWidth;
restoreDrafts();
updateSelection();
