// Keyboard shortcuts, and the help dialog that lists them.

import { createElement, getElement } from "./dom.js";
import { TERMS } from "./glossary.js";

const KEY_NAMES = {
  " ": "Space",
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
};
const TYPING_SELECTOR = "input:not([type=checkbox], [type=radio], [type=range]), select";
const NATIVE_KEYS = {
  "button, a, summary, [type=checkbox], [type=radio]": ["Enter", "Space"],
  "[type=range]": ["←", "→", "↑", "↓", "Home", "End"],
};

const shortcuts = [];

/**
 * Register shortcuts: {keys, description, run, isActive}. `run` gets the index of the key in
 * `keys`. Of several active shortcuts for a key, the first runs.
 */
export function bindShortcuts(newShortcuts, isActive = () => true) {
  shortcuts.push(...newShortcuts.map((shortcut) => ({ isActive, ...shortcut })));
}

export function showHelp() {
  const keyEntries = shortcuts
    .filter((shortcut) => shortcut.isActive())
    .map(({ keys, description }) => {
      const names = keys.length > 4 ? [`${keys[0]}–${keys.at(-1)}`] : keys;
      return [names.map((name) => createElement("kbd", {}, name)), description];
    });
  const termEntries = Object.entries(TERMS).map(([term, text]) => [[term], text]);
  for (const [id, entries] of Object.entries({ keys: keyEntries, terms: termEntries })) {
    const items = entries.flatMap(([heads, text]) => [
      createElement("dt", {}, ...heads),
      createElement("dd", {}, text),
    ]);
    getElement(`help-${id}`).replaceChildren(...items);
  }
  getElement("help-dialog").showModal();
}

function describeKey(event) {
  // Digits are found by position, since some layouts need Shift for them.
  const isDigit = /^Digit\d$/.test(event.code) && !/^[+=\-?/[\]]$/.test(event.key);
  const key = isDigit ? event.code.at(-1) : (KEY_NAMES[event.key] ?? event.key);
  const name = key.length === 1 ? key.toUpperCase() : key;
  const isAltGraph = event.getModifierState("AltGraph");
  if ((event.ctrlKey || event.metaKey) && !isAltGraph) {
    return `Ctrl+${event.shiftKey ? "Shift+" : ""}${name}`;
  }
  return event.altKey && !isAltGraph ? `Alt+${name}` : name;
}

function handleKey(event) {
  if (!event.key || event.defaultPrevented || document.querySelector("dialog[open]")) {
    return;
  }
  const key = describeKey(event);
  if (event.target.matches(TYPING_SELECTOR)) {
    if (key === "Esc" || (key === "Enter" && !event.target.form)) {
      event.target.blur();
    }
    return;
  }
  const isNative = Object.entries(NATIVE_KEYS).some(
    ([selector, keys]) => keys.includes(key) && event.target.matches(selector),
  );
  const shortcut = shortcuts.find(({ keys, isActive }) => keys.includes(key) && isActive());
  if (shortcut && !isNative) {
    event.preventDefault();
    shortcut.run(shortcut.keys.indexOf(key), event);
  }
}

/** Take the focus from a control that the pointer used, so that the keys act on the view again. */
function releaseFocus(event) {
  const control = document.activeElement;
  const isPointerClick = event.type === "click" && event.pointerType;
  const selector = isPointerClick ? `:not(${TYPING_SELECTOR})` : "select:hover";
  if (control.matches(selector) && !control.closest("dialog")) {
    control.blur();
  }
}

document.addEventListener("keydown", handleKey);
document.addEventListener("click", releaseFocus);
document.addEventListener("change", releaseFocus);
