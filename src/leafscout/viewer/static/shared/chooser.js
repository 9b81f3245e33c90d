// A dialog to choose a directory or a file, since a browser's own gives no path.

import { getJson } from "./api.js";
import { createElement, formatCount, getBaseName, getElement } from "./dom.js";

/**
 * Return the chosen path, or null. Files whose names match `filePattern` can be chosen too, and
 * with `isFileRequired` only those.
 */
export async function chooseDirectory(title, initialPath, filePattern, isFileRequired = false) {
  const dialog = getElement("chooser");
  const pathInput = getElement("chooser-path");
  const { promise, resolve } = Promise.withResolvers();

  function acceptPath(path) {
    resolve(path);
    dialog.close();
  }

  function createEntry(path, className, onChoose) {
    return createElement("button", { className, onclick: () => onChoose(path) }, getBaseName(path));
  }

  async function showDirectory(path) {
    const listing = await getJson("directories", { path }).catch((error) => {
      getElement("chooser-summary").textContent = error.message;
    });
    if (!listing) {
      return;
    }
    const files = listing.files.filter((file) => filePattern?.test(file));
    pathInput.value = listing.path;
    getElement("chooser-roots").replaceChildren(
      ...listing.roots.map((root) => createEntry(root, "", showDirectory)),
    );
    getElement("chooser-entries").replaceChildren(
      ...listing.directories.map((entry) => createEntry(entry, "directory", showDirectory)),
      ...files.map((entry) => createEntry(entry, "file", acceptPath)),
    );
    getElement("chooser-summary").textContent = listing.has_results
      ? "Holds results"
      : `${formatCount(listing.photo_count, "photo")} directly in it`;
    getElement("chooser-up").disabled = !listing.parent;
    getElement("chooser-up").onclick = () => showDirectory(listing.parent);
  }

  getElement("chooser-title").textContent = title;
  getElement("chooser-accept").hidden = isFileRequired;
  getElement("chooser-accept").onclick = () => acceptPath(pathInput.value);
  pathInput.onkeydown = (event) => event.key !== "Enter" || showDirectory(pathInput.value);
  dialog.onclose = () => resolve(null);
  await showDirectory(initialPath);
  dialog.showModal();
  return promise;
}
