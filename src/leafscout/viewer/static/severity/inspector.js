// One photo at any zoom, with its overlay, leaves and lesions.

import { getJson } from "../shared/api.js";
import { editQueue } from "../shared/edits.js";
import { loadImage } from "../shared/images.js";
import { bindShortcuts } from "../shared/shortcuts.js";
import { createPath, Stage } from "../shared/stage.js";
import { getImageUrl } from "./gallery.js";
import { Panel } from "./panel.js";
import { Tools } from "./tools.js";

const PICKED_COLOR = "#ffe14d";
const LEAF_ZOOM_FRACTION = 0.9; // of the stage
const LESION_ZOOM_FRACTION = 0.3;
const LESION_MARGIN_PX = 5;

/** Fetch a photo's details, and decode its images. */
async function loadPhoto(photo, tissueSize = "screen") {
  const [details, preview] = await Promise.all([
    getJson(`severity/photos/${photo.id}`),
    photo.has_image && loadImage(getImageUrl(photo, "preview")),
    loadTissue(photo, tissueSize),
  ]);
  return { details, preview: preview || null, tissue: await loadTissue(details.photo, tissueSize) };
}

function loadTissue(photo, size) {
  const url = getImageUrl(photo, `tissue/${size}?v=${photo.version}`);
  return photo.has_image ? loadImage(url) : null;
}

export class Inspector {
  #ui;
  #gallery;
  #navigate;
  #stage;
  #tools;
  #panel;
  #requestedId = null;
  #details = null; // of the photo that is shown, which lags behind `#requestedId`
  #tissueImage = null;
  #tissueSize = "screen"; // until the zoom needs "full"
  #leafPaths = new Map();
  #selection = {};
  #prefetched = new Map();

  constructor(ui, results, gallery, navigate) {
    this.#ui = ui;
    this.#gallery = gallery;
    this.#navigate = navigate;
    this.#stage = new Stage(ui.stage);
    this.#stage.onDraw = (context) => this.#draw(context);
    this.#stage.onClick = (point) => this.#pickAt(point);
    const sendEdit = (body) => this.#sendEdit(body);
    this.#tools = new Tools(ui, results, this.#stage, sendEdit);
    this.#panel = new Panel(ui, results, sendEdit, (selection) => this.#pickRow(selection));
    ui.close.onclick = () => navigate("");
    ui.previous.onclick = () => this.#showNeighbor(-1);
    ui.next.onclick = () => this.#showNeighbor(1);
    ui.opacity.oninput = () => this.#stage.requestDraw();
    bindShortcuts(
      [
        {
          keys: ["←", "→"],
          description: "Previous or next photo",
          run: (index) => this.#showNeighbor(index ? 1 : -1),
        },
        { keys: ["Esc"], description: "All photos", run: () => navigate("") },
        { keys: ["X"], description: "Exclude or include the photo", run: () => ui.exclude.click() },
        { keys: ["T"], description: "Type your own figure", run: () => ui.figure.select() },
        ...this.#tools.shortcuts,
        ...this.#stage.shortcuts,
        { keys: ["Space"], description: "Hold to pan with any tool, or right-drag", run() {} },
      ],
      () => !ui.inspector.hidden,
    );
  }

  /** Show the photo `id`, or none. */
  async showPhoto(id) {
    this.#stage.requestDraw();
    if (id === this.#requestedId) {
      return;
    }
    const previousId = this.#requestedId;
    document.activeElement.blur(); // commits a typed value to the photo that it was typed for
    this.#requestedId = id;
    this.#ui.inspector.ariaBusy = true;
    if (!id) {
      this.#gallery.revealPhoto(previousId);
      return;
    }
    const { details, preview, tissue } = await this.#prefetchPhoto(id);
    if (id !== this.#requestedId) {
      return;
    }
    const largerUrls = details.has_original ? ["screen", "full"] : [];
    this.#selection = {};
    this.#tissueSize = "screen";
    this.#stage.showPhoto(
      preview,
      details.size,
      largerUrls.map((name) => getImageUrl(details.photo, name)),
    );
    this.#setDetails(details, tissue);
    this.#ui.inspector.ariaBusy = false;
    const neighborIds = [1, -1].map((step) => this.#findNeighbor(step)).filter(Boolean);
    this.#prefetched = new Map(neighborIds.map((other) => [other, this.#prefetchPhoto(other)]));
  }

  /** Show changes that another tab or a job has made. */
  async reload(isCurrent) {
    const photo = this.#gallery.getPhoto(this.#requestedId);
    this.#prefetched.clear();
    if (photo) {
      const { details, tissue } = await loadPhoto(photo, this.#tissueSize);
      if (isCurrent() && details.photo.id === this.#details?.photo.id) {
        this.#setDetails(details, tissue);
      }
    }
  }

  #prefetchPhoto(id) {
    return this.#prefetched.get(id) ?? loadPhoto(this.#gallery.getPhoto(id));
  }

  #findNeighbor(step) {
    const ids = this.#gallery.listedIds;
    return ids[ids.indexOf(this.#requestedId) + step];
  }

  #showNeighbor(step) {
    const id = this.#findNeighbor(step);
    if (id) {
      this.#navigate(id, { replaces: true });
    }
  }

  #setDetails(details, tissueImage) {
    const ui = this.#ui;
    const ids = this.#gallery.listedIds;
    const index = ids.indexOf(details.photo.id);
    this.#details = details;
    this.#tissueImage = tissueImage;
    this.#leafPaths = new Map(details.leaves.map((leaf) => [leaf, createPath(leaf.outline)]));
    ui.file.textContent = details.photo.file;
    ui.file.title = details.photo.file;
    ui.position.textContent = index < 0 ? "" : `${index + 1} of ${ids.length}`;
    ui.previous.disabled = !this.#findNeighbor(-1);
    ui.next.disabled = !this.#findNeighbor(1);
    this.#tools.setDetails(details);
    this.#panel.render(details, this.#selection);
    this.#stage.requestDraw();
  }

  /** Send an edit of the shown photo, and return whether it was stored. */
  async #sendEdit(body) {
    const { id } = this.#details.photo;
    const path = `severity/photos/${id}/edits`;
    const wasStored = await editQueue.send(path, body, async ({ details }, isReplay) => {
      const tissue = await loadTissue(details.photo, this.#tissueSize);
      this.#gallery.updatePhoto(details.photo);
      this.#prefetched.delete(id);
      if (id === this.#details.photo.id) {
        this.#setDetails(details, tissue);
      }
      if (isReplay && id !== this.#requestedId) {
        this.#navigate(id);
      }
    });
    if (!wasStored) {
      this.#panel.render(this.#details, this.#selection);
    }
    return wasStored;
  }

  #pickRow(selection) {
    const { leaf, lesion } = this.#findSelected(selection);
    this.#stage.zoomToBox((lesion ?? leaf).box, lesion ? LESION_ZOOM_FRACTION : LEAF_ZOOM_FRACTION);
    this.#setSelection(selection);
  }

  /** Pick the smallest lesion whose box holds `point`, or else the leaf there. */
  #pickAt(point) {
    const [x, y] = point;
    const lesion = this.#details.lesions.findLast(
      ({ box }) => x >= box[0] && y >= box[1] && x <= box[0] + box[2] && y <= box[1] + box[3],
    );
    const [leaf] =
      [...this.#leafPaths].find(([, path]) => this.#stage.containsPoint(path, point)) ?? [];
    this.#setSelection({ leaf: (lesion ?? leaf)?.leaf, lesion: lesion?.lesion });
    this.#panel.revealSelection();
  }

  #setSelection(selection) {
    this.#selection = selection;
    this.#panel.render(this.#details, selection);
    this.#stage.requestDraw();
  }

  #findSelected(selection) {
    const isOnLeaf = (item) => item.leaf === selection.leaf;
    return {
      leaf: this.#details.leaves.find(isOnLeaf),
      lesion: this.#details.lesions
        .filter(isOnLeaf)
        .find((item) => item.lesion === selection.lesion),
    };
  }

  #draw(context) {
    if (!this.#details) {
      return;
    }
    const stage = this.#stage;
    const { leaf, lesion } = this.#findSelected(this.#selection);
    if (this.#ui.overlay.checked) {
      if (this.#tissueImage) {
        stage.drawLayer(context, this.#tissueImage, this.#ui.opacity.valueAsNumber);
        this.#sharpenTissue();
      }
      this.#drawLeaves(context);
    }
    if (lesion) {
      const [x, y, width, height] = lesion.box;
      const margin = LESION_MARGIN_PX / stage.scale;
      const path = new Path2D();
      path.roundRect(x - margin, y - margin, width + 2 * margin, height + 2 * margin, margin);
      stage.drawOutline(context, path, PICKED_COLOR, 2);
    } else if (leaf) {
      stage.drawOutline(context, this.#leafPaths.get(leaf), PICKED_COLOR, 2);
    }
    this.#tools.draw(context);
  }

  async #sharpenTissue() {
    const { photo, size } = this.#details;
    const neededWidth = Math.min(this.#stage.scale, 1) * size[0];
    if (this.#tissueSize === "screen" && neededWidth > this.#tissueImage.naturalWidth) {
      this.#tissueSize = "full";
      const image = await loadTissue(photo, "full");
      if (image && ["id", "version"].every((key) => photo[key] === this.#details.photo[key])) {
        this.#tissueImage = image;
        this.#stage.requestDraw();
      }
    }
  }

  #drawLeaves(context) {
    for (const [leaf, path] of this.#leafPaths) {
      if (leaf.excluded) {
        context.fillStyle = "#000b";
        context.fill(path, "evenodd");
      }
      this.#stage.drawOutline(context, path, "#fffc", 1);
    }
    for (const leaf of this.#leafPaths.size > 1 ? this.#details.leaves : []) {
      this.#stage.drawText(context, `${leaf.leaf}${leaf.excluded ? " excluded" : ""}`, leaf.anchor);
    }
  }
}
