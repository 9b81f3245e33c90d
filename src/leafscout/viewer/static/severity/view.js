// The results of `severity`: routing between the gallery, one photo and the preview of a profile.

import { getJson } from "../shared/api.js";
import { loadMarkup } from "../shared/dom.js";
import { bindShortcuts } from "../shared/shortcuts.js";
import { Gallery } from "./gallery.js";
import { Inspector } from "./inspector.js";
import { Teaching } from "./teaching.js";

const TEACHING_ROUTE = "teach";

/** Show a photo by its id, the profile's preview, or for "" the gallery. */
function navigate(route, { replaces = false } = {}) {
  history[replaces ? "replaceState" : "pushState"](null, "", `#${route}`);
  dispatchEvent(new PopStateEvent("popstate"));
}

export async function createView(container, { showFarewell }) {
  const [ui, initialResults] = await Promise.all([
    loadMarkup(container, new URL("view.html", import.meta.url)),
    getJson("severity"),
  ]);
  let results = initialResults;
  const gallery = new Gallery(ui, results, navigate);
  const inspector = new Inspector(ui, results, gallery, navigate);
  const teaching = new Teaching(ui, results, { navigate, reload, showFarewell });
  const overlayInputs = [ui.overlay, ui.galleryOverlay, ui.teachingOverlay];

  function renderRoute() {
    const route = location.hash.slice(1);
    ui.teaching.hidden = !(route === TEACHING_ROUTE && results.candidate);
    ui.inspector.hidden = !gallery.getPhoto(route);
    ui.gallery.hidden = !ui.teaching.hidden || !ui.inspector.hidden;
    ui.rerun.hidden = results.can_correct;
    ui.teachingNote.hidden = !results.saves_profile_only || ui.gallery.hidden;
    ui.galleryTeach.hidden = !results.can_correct;
    ui.inspectorTeach.hidden = !results.can_correct;
    inspector.showPhoto(ui.inspector.hidden ? null : route);
    teaching.render(results.candidate);
    gallery.render();
  }

  async function reload(isCurrent = () => true) {
    const newResults = await getJson("severity");
    if (isCurrent()) {
      results = newResults;
      gallery.setPhotos(results.photos);
      renderRoute();
      await inspector.reload(isCurrent);
    }
  }

  function setOverlay(isShown) {
    for (const input of overlayInputs) {
      input.checked = isShown;
    }
    renderRoute();
  }

  for (const input of overlayInputs) {
    input.onchange = () => setOverlay(input.checked);
  }
  for (const button of [ui.galleryTeach, ui.inspectorTeach]) {
    button.onclick = async () => (await teaching.fitCandidate()) && navigate(TEACHING_ROUTE);
  }
  bindShortcuts([
    {
      keys: ["O"],
      description: "Show or hide the overlay",
      run: () => setOverlay(!ui.overlay.checked),
    },
  ]);
  addEventListener("popstate", renderRoute);
  renderRoute();
  return { reload };
}
