// Building elements and formatting values. Users' text is only ever inserted as text nodes.

const NOTE_DURATION_MS = 6000;

let messageTimer;

export function getElement(id) {
  return document.getElementById(id);
}

/** Create an element. `children` are nodes or text; null and false are skipped. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== false));
  return element;
}

export function createSwatch(color) {
  const swatch = createElement("i", { className: "swatch" });
  swatch.style.background = color;
  return swatch;
}

/** Create a table row. Each of `cells` is a node or text. */
export function createRow(cells, properties = {}) {
  return createElement("tr", properties, ...cells.map((cell) => createElement("td", {}, cell)));
}

/** Fill `container` with a view's packaged markup, and return its elements by camel-cased id. */
export async function loadMarkup(container, url) {
  container.innerHTML = await (await fetch(url)).text();
  const entries = [...container.querySelectorAll("[id]")].map((element) => [
    element.id.replaceAll(/-(\w)/g, (_, letter) => letter.toUpperCase()),
    element,
  ]);
  return Object.fromEntries(entries);
}

/** Replace the options of `select` by [value, text] pairs, and keep its value if possible. */
export function setOptions(select, entries) {
  const { value } = select;
  const currentEntries = [...select.options].map((option) => [option.value, option.text]);
  if (JSON.stringify(currentEntries) !== JSON.stringify(entries)) {
    select.replaceChildren(...entries.map(([key, text]) => new Option(text, key)));
    select.selectedIndex = Math.max(
      0,
      entries.findIndex(([key]) => key === value),
    );
  }
}

/** Set the value of `input`, unless the user is typing in it. */
export function setIdleValue(input, value) {
  if (document.activeElement !== input) {
    input.value = value;
  }
}

/** Show `text` at the bottom of the page, or hide the message if it is empty. */
export function showMessage(text, severity = "error") {
  clearTimeout(messageTimer);
  getElement("message-text").textContent = text;
  getElement("message").className = severity;
  getElement("message").hidden = !text;
  if (severity === "note") {
    messageTimer = setTimeout(showMessage, NOTE_DURATION_MS, "");
  }
}

export function formatPercent(value) {
  return value === null || value === undefined ? "–" : `${value.toFixed(value < 1 ? 2 : 1)}%`;
}

export function formatCount(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

export function formatIdentifier(identifier) {
  return identifier.replaceAll("_", " ");
}

export function getBaseName(path) {
  return path.split(/[\\/]/).findLast(Boolean) ?? path;
}

export function splitFlags(flags) {
  return (flags ?? "").split(";").filter(Boolean);
}

/** Return whether `texts` contain every word of `query`, in any letter case. */
export function matchesQuery(query, texts) {
  const normalizeText = (text) => formatIdentifier(text).normalize().toLowerCase();
  const content = normalizeText(texts.join(" "));
  return normalizeText(query)
    .split(/\s+/)
    .every((word) => content.includes(word));
}

export function clamp(value, minimum, maximum) {
  return Math.max(minimum, Math.min(value, maximum));
}
