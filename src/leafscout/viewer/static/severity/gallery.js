// The grid of photos, with its search, filters and order.

import {
  createElement,
  formatCount,
  formatIdentifier,
  formatPercent,
  matchesQuery,
  setOptions,
  splitFlags,
} from "../shared/dom.js";
import { createFlagBadge } from "../shared/glossary.js";
import { PhotoGrid } from "../shared/grid.js";
import { bindShortcuts } from "../shared/shortcuts.js";

const UNMEASURED_PRIORITY = 100; // exceeds any number of flags

// Photos without a severity sort last in both directions. The server lists them by name.
const COMPARATORS = {
  doubt: (a, b) => getPriority(b) - getPriority(a) || b.interval_width - a.interval_width,
  descending: (a, b) => (b.severity_percent ?? -1) - (a.severity_percent ?? -1),
  ascending: (a, b) => (a.severity_percent ?? 101) - (b.severity_percent ?? 101),
  name: () => 0,
};

/** Return how urgently the photo needs a look: 0 without flags, and less once it is corrected. */
function getPriority(photo) {
  if (photo.is_by_user) {
    return -1;
  }
  return photo.status === "ok" ? splitFlags(photo.flags).length : UNMEASURED_PRIORITY;
}

export function formatSeverity(photo) {
  return photo.status === "ok"
    ? formatPercent(photo.severity_percent)
    : formatIdentifier(photo.status);
}

export function getImageUrl(photo, name) {
  return `api/severity/photos/${photo.id}/${name}`;
}

/** Return the keys of the filters that `photo` passes, each with its title. */
function listFilters(photo) {
  const hasVerdict = photo.is_by_user || photo.note;
  return [
    getPriority(photo) > 0 && ["1 doubtful", "To check"],
    hasVerdict ? ["2 reviewed", "With a verdict"] : ["3 unreviewed", "Without a verdict"],
    photo.is_rated && ["4 rated", "Verdict: your figure"],
    photo.is_corrected && ["4 corrected", "Verdict: corrected"],
    photo.note && ["4 noted", "Verdict: note"],
    [`5 ${photo.status}`, `Status: ${formatIdentifier(photo.status)}`],
    ...splitFlags(photo.flags).map((flag) => [`6 ${flag}`, `Flag: ${formatIdentifier(flag)}`]),
  ].filter(Boolean);
}

export class Gallery {
  #ui;
  #flagDescriptions;
  #photosById = new Map();
  #grid;

  constructor(ui, results, navigate) {
    const openPhoto = (index) => this.#grid.items[index] && navigate(this.#grid.items[index]);
    this.#ui = ui;
    this.#flagDescriptions = results.flag_descriptions;
    this.#grid = new PhotoGrid(ui.grid, {
      sizeInput: ui.tileSize,
      describeItem: (id) => this.#describeTile(this.getPhoto(id)),
      onClick: openPhoto,
    });
    ui.search.oninput = () => this.applyFilters();
    ui.filter.onchange = () => this.applyFilters();
    ui.order.onchange = () => this.applyFilters();
    bindShortcuts(
      [
        this.#grid.cursorShortcut,
        { keys: ["Enter"], description: "Open the photo", run: () => openPhoto(this.#grid.cursor) },
        { keys: ["/"], description: "Search", run: () => ui.search.focus() },
      ],
      () => !ui.gallery.hidden,
    );
    this.setPhotos(results.photos);
  }

  /** The ids of the listed photos, in order. */
  get listedIds() {
    return this.#grid.items;
  }

  getPhoto(id) {
    return this.#photosById.get(id);
  }

  /** Replace all photos. The list keeps its order unless photos were added or removed. */
  setPhotos(photos) {
    const hasSameIds =
      photos.length === this.#photosById.size && photos.every(({ id }) => this.getPhoto(id));
    this.#photosById = new Map(photos.map((photo) => [photo.id, photo]));
    const filters = Map.groupBy(photos.flatMap(listFilters), ([key]) => key);
    const selected = this.#ui.filter.selectedOptions[0];
    const options = new Map([
      ...(selected ? [[selected.value, selected.text.replace(/\(\d+\)$/, "(0)")]] : []),
      ["", `All photos (${photos.length})`],
      ...[...filters].map(([key, entries]) => [key, `${entries[0][1]} (${entries.length})`]),
    ]);
    setOptions(
      this.#ui.filter,
      [...options].sort(([a], [b]) => a.localeCompare(b)),
    );
    if (!hasSameIds) {
      this.applyFilters();
    }
  }

  updatePhoto(photo) {
    this.#photosById.set(photo.id, photo);
  }

  /** Move the keyboard's cursor to a photo, so that the gallery shows it on return. */
  revealPhoto(id) {
    this.#grid.moveCursor(this.listedIds.indexOf(id));
  }

  applyFilters() {
    const { search, filter, order } = this.#ui;
    const photos = [...this.#photosById.values()].filter(
      (photo) =>
        (!filter.value || listFilters(photo).some(([key]) => key === filter.value)) &&
        (!search.value ||
          matchesQuery(search.value, [photo.file, photo.status, photo.flags, photo.note])),
    );
    this.#grid.setItems(photos.sort(COMPARATORS[order.value]).map((photo) => photo.id));
    this.render();
  }

  render() {
    if (this.#ui.gallery.hidden) {
      return;
    }
    const severities = this.listedIds
      .map((id) => this.getPhoto(id).severity_percent)
      .filter((value) => value !== null);
    const mean = severities.reduce((sum, value) => sum + value, 0) / severities.length;
    const meanText = severities.length ? ` · mean ${formatPercent(mean)}` : "";
    this.#ui.summary.textContent = formatCount(this.listedIds.length, "photo") + meanText;
    this.#grid.render();
  }

  #describeTile(photo) {
    const imageName = this.#ui.overlay.checked ? `overlay?v=${photo.version}` : "preview";
    const flags = splitFlags(photo.flags);
    return {
      imageUrl: photo.has_image ? getImageUrl(photo, imageName) : null,
      title: photo.file,
      caption: [
        createElement("b", {}, formatSeverity(photo)),
        ...(photo.is_by_user ? [createElement("span", { className: "badge label" }, "yours")] : []),
        ...flags.map((flag) => createFlagBadge(flag, this.#flagDescriptions[flag])),
      ],
      classNames: [photo.status === "excluded" && "excluded"],
    };
  }
}
