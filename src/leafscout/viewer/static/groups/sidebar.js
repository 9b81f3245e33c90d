// The lists of labels and groups, with their counts.

import { createElement, createSwatch, setIdleValue } from "../shared/dom.js";

export const LABEL_KEYS = [..."123456789"];

/** Show a row for each of `labels`, and the number of `photos` that have it. */
export function renderLabelList(ui, labels, photos, { applyLabel, showLabel }) {
  const photosByLabel = Map.groupBy(photos, (photo) => (photo.excluded ? "" : photo.label));
  const content = labels.map((label) => [label, photosByLabel.get(label)?.length ?? 0]);
  if (ui.labels.dataset.content === JSON.stringify(content)) {
    return;
  }
  ui.labels.dataset.content = JSON.stringify(content);
  const rows = content.map(([label, count], index) =>
    createElement(
      "div",
      { className: "label-row" },
      createElement(
        "button",
        { className: "grow clipped", title: "Give this label", onclick: () => applyLabel(label) },
        index < LABEL_KEYS.length && createElement("kbd", {}, LABEL_KEYS[index]),
        label,
      ),
      createElement(
        "button",
        { className: "count", title: "Show these photos", onclick: () => showLabel(label) },
        count,
      ),
    ),
  );
  ui.labels.replaceChildren(...rows);
  ui.knownLabels.replaceChildren(...labels.map((label) => new Option(label)));
}

function createGroupRow(number, color, { nameGroup, showGroup }) {
  const nameInput = createElement("input", {
    className: "grow",
    ariaLabel: `Name of group ${number}`,
    placeholder: `Group ${number}`,
    maxLength: 60,
    onfocus: () => showGroup(number),
    onchange: () => nameGroup(number, nameInput.value),
  });
  const countButton = createElement("button", {
    className: "count",
    title: "Show these photos",
    onclick: () => showGroup(number),
  });
  return createElement("div", {}, createSwatch(color), nameInput, countButton);
}

/** Show a row for each of `groups`. Rows are reused, so that typing is not interrupted. */
export function renderGroupList(ui, groups, photos, actions) {
  const photosByGroup = Map.groupBy(photos, (photo) => photo.group);
  const numbers = groups.map((group) => group.number).join();
  if (ui.groups.dataset.numbers !== numbers) {
    ui.groups.dataset.numbers = numbers;
    ui.groups.replaceChildren(
      ...groups.map(({ number, color }) => createGroupRow(number, color, actions)),
    );
  }
  for (const [index, group] of groups.entries()) {
    const [, nameInput, countButton] = ui.groups.children[index].children;
    setIdleValue(nameInput, group.name);
    countButton.textContent = photosByGroup.get(group.number).length;
  }
}
