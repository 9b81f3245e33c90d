// Naming groups, labelling photos and training a tagger.

import { getJson } from "../shared/api.js";
import { chooseDirectory } from "../shared/chooser.js";
import {
  createElement,
  createSwatch,
  formatCount,
  loadMarkup,
  matchesQuery,
  setOptions,
  splitFlags,
} from "../shared/dom.js";
import { editQueue } from "../shared/edits.js";
import { createFlagBadge } from "../shared/glossary.js";
import { PhotoGrid } from "../shared/grid.js";
import { loadImage } from "../shared/images.js";
import { runJob } from "../shared/jobs.js";
import { bindShortcuts } from "../shared/shortcuts.js";
import { Stage } from "../shared/stage.js";
import { showScores } from "./scores.js";
import { LABEL_KEYS, renderGroupList, renderLabelList } from "./sidebar.js";

export async function createView(container, { directory }) {
  const [ui, results] = await Promise.all([
    loadMarkup(container, new URL("view.html", import.meta.url)),
    getJson("groups"),
  ]);
  return new GroupsView(ui, results, directory);
}

function getImageUrl(photo, size) {
  return `api/groups/photos/${photo.digest}/${size}`;
}

class GroupsView {
  #ui;
  #results;
  #photosByFile = new Map();
  #groupsByNumber = new Map();
  #labels = []; // only ever extended, so that a label keeps its key
  #selectedFiles = new Set();
  #grid;
  #stage;

  constructor(ui, results, directory) {
    this.#ui = ui;
    this.#stage = new Stage(ui.stage);
    this.#grid = new PhotoGrid(ui.grid, {
      sizeInput: ui.tileSize,
      describeItem: (file) => this.#describeTile(this.#photosByFile.get(file)),
      onClick: (index, event) => this.#selectTile(index, event),
    });
    this.#bindControls(directory);
    this.#bindShortcuts();
    this.#setResults(results);
  }

  async reload(isCurrent = () => true) {
    const results = await getJson("groups");
    if (isCurrent()) {
      this.#setResults(results);
    }
  }

  get #isEnlarged() {
    return !this.#ui.enlarged.hidden;
  }

  get #currentPhoto() {
    return this.#photosByFile.get(this.#grid.items[this.#grid.cursor]);
  }

  /** Return the tagger's answer if it doubts the label that `photo` still has, or else null. */
  #getDoubt(photo) {
    const suspect = this.#results.training?.suspects[photo.digest];
    return suspect?.given === photo.trains ? suspect.answer || "another label" : null;
  }

  #listFilters() {
    const filters = [
      ["all", "All photos", () => true],
      ["unlabelled", "Not labelled", (photo) => !photo.label && !photo.excluded],
      ["suspect", "Doubtful labels", (photo) => this.#getDoubt(photo)],
      ["flagged", "Flagged", (photo) => photo.flags],
      ["excluded", "Left out", (photo) => photo.excluded],
    ];
    for (const label of this.#labels) {
      filters.push([`label ${label}`, label, (photo) => photo.label === label && !photo.excluded]);
    }
    return filters;
  }

  #setResults(results) {
    const describeGrouping = (photos) => photos.map((photo) => [photo.file, photo.group]).join();
    results.photos.sort((a, b) => a.group - b.group || b.typicality - a.typicality);
    const isRegrouped =
      describeGrouping(results.photos) !== describeGrouping(this.#results?.photos ?? []);
    this.#results = results;
    this.#photosByFile = new Map(results.photos.map((photo) => [photo.file, photo]));
    this.#groupsByNumber = new Map(results.groups.map((group) => [group.number, group]));
    this.#ui.rerun.hidden = !results.needs_rerun;
    this.#renderSidebar();
    if (isRegrouped) {
      this.#applyFilters();
    } else {
      this.#renderPhotos();
    }
  }

  #renderSidebar() {
    const ui = this.#ui;
    const { photos, groups, training } = this.#results;
    const usedLabels = photos.map((photo) => photo.label).filter(Boolean);
    this.#labels = [...new Set([...this.#labels, ...usedLabels.sort()])];
    const actions = {
      applyLabel: (label) => this.#decide({ label, excluded: false }),
      showLabel: (label) => this.#showOnly("", `label ${label}`),
      showGroup: (number) => this.#showOnly(String(number), "all"),
      nameGroup: (number, name) => this.#nameGroup(number, name),
    };
    renderLabelList(ui, this.#labels, photos, actions);
    renderGroupList(ui, groups, photos, actions);
    setOptions(ui.groupFilter, [
      ["", "All groups"],
      ...groups.map(({ number, name }) => [String(number), `Group ${number} ${name}`.trim()]),
    ]);
    setOptions(
      ui.filter,
      this.#listFilters().map(([key, text, test]) => [
        key,
        `${text} (${photos.filter(test).length})`,
      ]),
    );
    const trainingCount = photos.filter((photo) => photo.trains).length;
    ui.trainingCount.textContent = `on ${formatCount(trainingCount, "photo")}`;
    ui.train.textContent = training ? "Train again" : "Train";
    ui.showScores.hidden = !training;
  }

  #showOnly(group, filter) {
    this.#ui.groupFilter.value = group;
    this.#ui.filter.value = filter;
    this.#ui.search.value = "";
    this.#applyFilters();
  }

  /** List the matching photos. An edit does not call this, so that no photo moves under the user. */
  #applyFilters() {
    const { search, filter, groupFilter } = this.#ui;
    const [, , test] = this.#listFilters().find(([key]) => key === filter.value);
    const photos = this.#results.photos.filter((photo) => {
      const { name } = this.#groupsByNumber.get(photo.group);
      return (
        [String(photo.group), ""].includes(groupFilter.value) &&
        test(photo) &&
        matchesQuery(search.value, [photo.file, photo.label, photo.flags, name])
      );
    });
    this.#selectedFiles.clear();
    this.#grid.setItems(photos.map((photo) => photo.file));
    this.#setEnlarged(this.#isEnlarged);
  }

  #describeTile(photo) {
    const group = this.#groupsByNumber.get(photo.group);
    const doubt = this.#getDoubt(photo);
    const caption = [createSwatch(group.color)];
    if (photo.excluded || photo.label) {
      const className = photo.excluded ? "badge" : "badge label";
      caption.push(createElement("b", { className }, photo.excluded ? "left out" : photo.label));
    } else {
      caption.push(`${photo.trains || group.name || `Group ${group.number}`} `);
    }
    if (doubt) {
      const hint = `A tagger that had not seen this photo took it for ${doubt}.`;
      caption.push(createFlagBadge(`${doubt.split("/").findLast(Boolean)}?`, hint));
    }
    caption.push(...splitFlags(photo.flags).map((flag) => createFlagBadge(flag)));
    return {
      imageUrl: getImageUrl(photo, "thumbnail"),
      title: photo.file,
      caption,
      classNames: [photo.excluded && "excluded", this.#selectedFiles.has(photo.file) && "selected"],
    };
  }

  #renderPhotos() {
    const ui = this.#ui;
    const { items, cursor } = this.#grid;
    const unreadCount = this.#results.unread.length;
    ui.count.textContent = [
      formatCount(items.length, "photo"),
      this.#selectedFiles.size && `${this.#selectedFiles.size} picked`,
      unreadCount && `${formatCount(unreadCount, "file")} unreadable`,
    ]
      .filter(Boolean)
      .join(" · ");
    ui.count.title = this.#results.unread.map((row) => `${row.file}: ${row.reason}`).join("\n");
    this.#grid.render();
    if (this.#isEnlarged) {
      ui.file.textContent = this.#currentPhoto.file;
      ui.position.textContent = `${cursor + 1} of ${items.length}`;
      ui.caption.replaceChildren(...this.#describeTile(this.#currentPhoto).caption);
    }
  }

  #setEnlarged(isRequested) {
    const isEnlarged = isRequested && this.#grid.items.length > 0;
    this.#ui.enlarged.hidden = !isEnlarged;
    this.#ui.grid.hidden = isEnlarged;
    this.#ui.toolbar.hidden = isEnlarged;
    if (isEnlarged) {
      this.#selectedFiles.clear();
    }
    this.#moveCursor(this.#grid.cursor);
  }

  async #moveCursor(index) {
    this.#grid.moveCursor(index);
    this.#renderPhotos();
    const photo = this.#currentPhoto;
    if (!this.#isEnlarged) {
      return;
    }
    const image = await loadImage(getImageUrl(photo, "thumbnail"));
    if (photo.file === this.#currentPhoto?.file) {
      const size = image ? [image.naturalWidth, image.naturalHeight] : [1, 1];
      const largerUrls = ["screen", "full"].map((name) => getImageUrl(photo, name));
      this.#stage.showPhoto(image, size, largerUrls);
      const nextPhoto = this.#photosByFile.get(this.#grid.items[this.#grid.cursor + 1]) ?? photo;
      loadImage(getImageUrl(nextPhoto, "thumbnail"));
      loadImage(getImageUrl(nextPhoto, "screen"));
    }
  }

  /** A click toggles a photo, Shift extends from the cursor, and a double click enlarges. */
  #selectTile(index, event) {
    const { items, cursor } = this.#grid;
    if (event.shiftKey) {
      for (const file of items.slice(Math.min(index, cursor), Math.max(index, cursor) + 1)) {
        this.#selectedFiles.add(file);
      }
    } else if (!this.#selectedFiles.delete(items[index])) {
      this.#selectedFiles.add(items[index]);
    }
    this.#grid.cursor = index;
    this.#setEnlarged(event.detail === 2);
  }

  #selectFiles(files) {
    this.#selectedFiles = new Set(files);
    this.#renderPhotos();
  }

  /** Apply `decision` to the picked photos, or else to the current one and move to the next. */
  #decide(decision) {
    const hasSelection = this.#selectedFiles.size > 0;
    const photos = hasSelection
      ? [...this.#selectedFiles].map((file) => this.#photosByFile.get(file))
      : [this.#currentPhoto].filter(Boolean);
    const firstFile = photos[0]?.file;
    const entries = photos.map((photo) => [photo.digest, decision]);
    editQueue.send(
      "groups/edits",
      { photos: Object.fromEntries(entries), names: {} },
      (_, isReplay) => this.#showEdit(isReplay, firstFile),
    );
    for (const photo of photos) {
      Object.assign(photo, decision, { trains: "" });
    }
    this.#selectedFiles.clear();
    this.#moveCursor(this.#grid.cursor + (hasSelection ? 0 : 1));
  }

  #nameGroup(number, name) {
    const { digest } = this.#results.photos.find((photo) => photo.group === number);
    editQueue.send("groups/edits", { photos: {}, names: { [digest]: name } }, (_, isReplay) =>
      this.#showEdit(isReplay),
    );
  }

  /** Show the stored state once no later edit is waiting, and after an undo its first photo. */
  async #showEdit(isReplay, file) {
    const isLast = () => editQueue.pendingCount === 1;
    if (isLast()) {
      await this.reload(isLast);
    }
    if (isReplay && this.#grid.items.includes(file)) {
      this.#moveCursor(this.#grid.items.indexOf(file));
    }
  }

  #showScores() {
    const suspects = this.#results.photos.filter((photo) => this.#getDoubt(photo));
    showScores(this.#ui, this.#results.training, suspects.length);
  }

  #bindControls(directory) {
    const ui = this.#ui;
    ui.search.oninput = () => this.#applyFilters();
    ui.filter.onchange = () => this.#applyFilters();
    ui.groupFilter.onchange = () => this.#applyFilters();
    ui.enlarge.onclick = () => this.#setEnlarged(true);
    ui.close.onclick = () => this.#setEnlarged(false);
    ui.previous.onclick = () => this.#moveCursor(this.#grid.cursor - 1);
    ui.next.onclick = () => this.#moveCursor(this.#grid.cursor + 1);
    ui.removeLabel.onclick = () => this.#decide({ label: "", excluded: false });
    ui.exclude.onclick = () => this.#decide({ label: "", excluded: true });
    ui.labelForm.onsubmit = (event) => {
      event.preventDefault();
      if (ui.label.value.trim()) {
        this.#decide({ label: ui.label.value.trim(), excluded: false });
        ui.label.value = "";
        ui.label.blur();
      }
    };
    ui.train.onclick = async () => {
      await editQueue.waitUntilIdle();
      if (await runJob("groups/train")) {
        await this.reload();
        this.#showScores();
      }
    };
    ui.showScores.onclick = () => this.#showScores();
    ui.showSuspects.onclick = () => {
      ui.scores.close();
      document.activeElement.blur();
      this.#showOnly("", "suspect");
    };
    ui.choosePhotos.onclick = async () => {
      const path = await chooseDirectory("Where are the photos?", directory);
      if (path) {
        await runJob("groups/rerun", { path });
      }
    };
  }

  #bindShortcuts() {
    const ui = this.#ui;
    const labelByKey = (index) =>
      index < this.#labels.length && this.#decide({ label: this.#labels[index], excluded: false });
    bindShortcuts([
      { keys: LABEL_KEYS, description: "Give that label, and move on", run: labelByKey },
      { keys: ["L"], description: "Type a label, or category/label", run: () => ui.label.focus() },
      { keys: ["X"], description: "Leave out of training", run: () => ui.exclude.click() },
      {
        keys: ["Delete", "Backspace"],
        description: "Remove the label",
        run: () => ui.removeLabel.click(),
      },
    ]);
    bindShortcuts(
      [
        this.#grid.cursorShortcut,
        {
          keys: ["Space"],
          description: "Pick a photo, or click it; Shift+click picks a range",
          run: () => this.#currentPhoto && this.#selectTile(this.#grid.cursor, {}),
        },
        {
          keys: ["Ctrl+A"],
          description: "Pick all",
          run: () => this.#selectFiles(this.#grid.items),
        },
        { keys: ["Esc"], description: "Pick none", run: () => this.#selectFiles([]) },
        { keys: ["Enter"], description: "Enlarge", run: () => this.#setEnlarged(true) },
        { keys: ["/"], description: "Search", run: () => ui.search.focus() },
      ],
      () => !this.#isEnlarged,
    );
    bindShortcuts(
      [
        {
          keys: ["←", "→"],
          description: "Previous or next photo",
          run: (index) => this.#moveCursor(this.#grid.cursor + (index ? 1 : -1)),
        },
        { keys: ["Esc", "Enter"], description: "All photos", run: () => this.#setEnlarged(false) },
        ...this.#stage.shortcuts,
      ],
      () => this.#isEnlarged,
    );
  }
}
