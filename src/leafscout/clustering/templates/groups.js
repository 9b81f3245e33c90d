// The photo grids of groups.html.
/* global photos, colors, groupNames, labels, identity, loadStoredMap, offerBrowserEdits */

const TYPICAL_TILE_COUNT = 18;
const SECONDARY_TILE_COUNT = 9;
const PAGE_SIZE = 54;
const STORED_EXCLUSION = "."; // the label of a left-out photo in localStorage

function getElement(id) {
  return document.getElementById(id);
}

function cloneTemplate(id) {
  return getElement(id).content.firstElementChild.cloneNode(true);
}

function hasFlag(photo, flag) {
  return photo.flags.split(";").includes(flag);
}

function isUncertain(photo) {
  return hasFlag(photo, "doubtful") || hasFlag(photo, "outlier");
}

function createTile(photo) {
  const tile = cloneTemplate("tile");
  const image = tile.querySelector("img");
  const { label = "", excluded = false } = labels[photo.digest] ?? {};
  image.src = `thumbnails/${photo.digest}.jpg`;
  image.alt = photo.file;
  tile.title = photo.duplicate_of ? `${photo.file}, like ${photo.duplicate_of}` : photo.file;
  tile.classList.toggle("excluded", excluded);
  tile.querySelector(".tile-label").textContent = excluded ? "" : label;
  tile.querySelector(".soft").textContent = photo.flags.replaceAll(";", ", ").replaceAll("_", " ");
  return tile;
}

/** Create a titled grid that shows `initialCount` of `gridPhotos`, and more on request. */
function createTileGrid(title, gridPhotos, initialCount) {
  const grid = cloneTemplate("tile-grid");
  const container = grid.querySelector(".tiles");
  const moreButton = grid.querySelector(".more");

  function appendTiles(count) {
    const offset = container.children.length;
    container.append(...gridPhotos.slice(offset, offset + count).map(createTile));
    moreButton.hidden = container.children.length === gridPhotos.length;
  }

  grid.querySelector("h3").textContent = `${title} (${gridPhotos.length})`;
  grid.hidden = !gridPhotos.length;
  moreButton.onclick = () => appendTiles(PAGE_SIZE);
  appendTiles(initialCount);
  return grid;
}

function createGroupSection(groupId) {
  const groupPhotos = photos
    .filter((photo) => photo.group === groupId)
    .sort((first, second) => second.typicality - first.typicality);
  const duplicates = groupPhotos.filter((photo) => photo.duplicate_of);
  const uniquePhotos = groupPhotos.filter((photo) => !photo.duplicate_of);
  const typicalPhotos = uniquePhotos.filter((photo) => !isUncertain(photo));
  const uncertainPhotos = uniquePhotos.filter(isUncertain).reverse();

  const section = cloneTemplate("group");
  const name = groupNames[groupId];
  section.id = `group-${groupId}`;
  section.style.borderLeftColor = colors[groupId];
  section.querySelector("h2").textContent = `Group ${groupId}${name ? `: ${name}` : ""}`;
  section.querySelector(".count").textContent = `${groupPhotos.length} photos`;
  section.append(
    createTileGrid("Typical", typicalPhotos, TYPICAL_TILE_COUNT),
    createTileGrid("Doubtful", uncertainPhotos, SECONDARY_TILE_COUNT),
    createTileGrid("Duplicates", duplicates, SECONDARY_TILE_COUNT),
  );
  return section;
}

/** Return a table row for each photo with a name or label that is only in localStorage. */
function listBrowserEdits() {
  const storedNames = loadStoredMap(`leafscout-names-${identity}`);
  const storedLabels = loadStoredMap("leafscout-labels");
  return photos.flatMap((photo) => {
    const name = groupNames[photo.group] ? "" : (storedNames.get(photo.group) ?? "");
    const text = labels[photo.digest] ? "" : (storedLabels.get(photo.digest) ?? "");
    const isExcluded = text === STORED_EXCLUSION;
    const [category, label] = text.includes("/") ? text.split("/") : [name, isExcluded ? "" : text];
    const hasEdit = text || (name && !labels[photo.digest]);
    return hasEdit ? [[photo.file, category, label, isExcluded ? "yes" : "", photo.digest]] : [];
  });
}

getElement("outliers").textContent = photos.filter((photo) => hasFlag(photo, "outlier")).length;
getElement("groups").append(...Object.keys(colors).map(Number).map(createGroupSection));
offerBrowserEdits("labels.csv", "file,category,label,excluded,digest", listBrowserEdits());
