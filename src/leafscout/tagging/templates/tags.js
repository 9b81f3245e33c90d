// The filterable photo list of tags.html, which defines `photos` and `examples`.

const PAGE_SIZE = 30;
const MAX_DISPLAYED_PERCENT = 99;
const ABOVE_MAX_CONFIDENCE = 2;

// By the value of the order selector. Photos without a confidence sort last.
const COMPARATORS = {
  ascending: (first, second) =>
    (first.confidence ?? ABOVE_MAX_CONFIDENCE) - (second.confidence ?? ABOVE_MAX_CONFIDENCE),
  descending: (first, second) => (second.confidence ?? 0) - (first.confidence ?? 0),
  name: () => 0, // `photos` is already sorted by name
};

let filteredPhotos = [];

function getElement(id) {
  return document.getElementById(id);
}

function cloneTemplate(id) {
  return getElement(id).content.firstElementChild.cloneNode(true);
}

/** Convert "category/label" to "category: label". */
function formatClassName(className) {
  return className.split("/").filter(Boolean).join(": ");
}

function formatPrediction(photo) {
  return photo.status === "ok" ? formatClassName(`${photo.category}/${photo.label}`) : photo.status;
}

function createExampleTile(example) {
  const tile = cloneTemplate("tile");
  const image = tile.querySelector("img");
  image.src = `thumbnails/${example.digest}.jpg`;
  image.alt = example.file;
  image.title = example.file;
  tile.querySelector("span").textContent = formatClassName(example.given);
  return tile;
}

function createFlagBadge(flag) {
  const badge = document.createElement("span");
  badge.className = "flag";
  badge.textContent = flag.replace("_", " ");
  return badge;
}

function createPhotoCard(photo) {
  const confidencePercent = Math.min(MAX_DISPLAYED_PERCENT, Math.round(100 * photo.confidence));
  const alternative = photo.second_choice && `Or ${formatClassName(photo.second_choice)}`;
  const flags = photo.flags.split(";").filter(Boolean);
  const similarExamples = (photo.similar ?? []).map((index) => examples[index]);

  const card = cloneTemplate("card");
  card.classList.add(photo.status);
  card.querySelector("img").src = `thumbnails/${photo.digest}.jpg`;
  card.querySelector(".category").textContent = photo.label ? photo.category : "";
  card.querySelector("h3").textContent = photo.label || photo.category || "Unfamiliar";
  card.querySelector(".confidence").hidden = photo.status !== "ok";
  card.querySelector("meter").value = photo.confidence ?? 0;
  card.querySelector(".confidence span").textContent = `${confidencePercent}% sure`;
  card.querySelector(".detail").textContent = photo.reason || alternative;
  card.querySelector(".file").textContent = photo.file;
  card.querySelector(".flags").append(...flags.map(createFlagBadge));
  card.querySelector(".similar").hidden = !photo.similar;
  card.querySelector(".tiles").append(...similarExamples.map(createExampleTile));
  return card;
}

function appendNextPage() {
  const container = getElement("photos");
  const offset = container.children.length;
  container.append(...filteredPhotos.slice(offset, offset + PAGE_SIZE).map(createPhotoCard));
  getElement("more").hidden = offset + PAGE_SIZE >= filteredPhotos.length;
}

function renderPhotoList() {
  const selectedPrediction = getElement("prediction").value;
  const query = getElement("search").value.toLowerCase();
  filteredPhotos = photos
    .filter((photo) => !selectedPrediction || formatPrediction(photo) === selectedPrediction)
    .filter((photo) => `${photo.file} ${photo.flags}`.toLowerCase().includes(query))
    .sort(COMPARATORS[getElement("order").value]);
  getElement("photos").replaceChildren();
  appendNextPage();
}

function createPredictionOptions() {
  return [...Map.groupBy(photos, formatPrediction)]
    .sort(([first], [second]) => first.localeCompare(second))
    .map(([prediction, matches]) => new Option(`${prediction} (${matches.length})`, prediction));
}

getElement("prediction").append(
  new Option(`Every answer (${photos.length})`, ""),
  ...createPredictionOptions(),
);
getElement("unsure").textContent = photos.filter((photo) => photo.flags.includes("unsure")).length;
getElement("prediction").onchange = renderPhotoList;
getElement("order").onchange = renderPhotoList;
getElement("search").oninput = renderPhotoList;
getElement("more").onclick = appendNextPage;
renderPhotoList();
