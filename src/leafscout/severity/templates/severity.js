// The photo list and summary of severity.html.
/* global photos, flagDescriptions, loadStoredMap, offerBrowserEdits */

const PAGE_SIZE = 40;
const BIN_EDGES_PERCENT = [0, 1, 2, 5, 10, 20, 30, 40, 50, 75, 100];
const MAX_BAR_HEIGHT_PX = 90;
const MIN_LISTED_PERCENT = 0.005; // smaller components would be shown as 0.00%
const MAX_LISTED_LEAVES = 12;
const UNMEASURED_PRIORITY = 100; // exceeds any number of flags
const EMPTY_VERDICT = { excluded: false, severity_percent: null, note: "" };

// Photos without a severity sort last in both directions.
const COMPARATORS = {
  uncertainty: (a, b) =>
    getReviewPriority(b) - getReviewPriority(a) || getIntervalWidth(b) - getIntervalWidth(a),
  descending: (a, b) => (getSeverity(b) ?? -1) - (getSeverity(a) ?? -1),
  ascending: (a, b) => (getSeverity(a) ?? 101) - (getSeverity(b) ?? 101),
  name: () => 0,
};
const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;

let listedPhotos = [];

function getElement(id) {
  return document.getElementById(id);
}

function createElement(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function formatPercent(value) {
  return `${value.toFixed(value < 1 ? 2 : 1)}%`;
}

function formatCount(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function formatIdentifier(identifier) {
  return identifier.replaceAll("_", " ");
}

function getVerdict(photo) {
  return photo.verdict ?? EMPTY_VERDICT;
}

/** Return the severity in percent after the verdict, or null. */
function getSeverity(photo) {
  const verdict = getVerdict(photo);
  return verdict.excluded ? null : (verdict.severity_percent ?? photo.severity_percent ?? null);
}

/** Return how urgently the photo needs review; 0 if it is reviewed or has no flags. */
function getReviewPriority(photo) {
  const verdict = getVerdict(photo);
  if (verdict.excluded || verdict.severity_percent !== null || photo.is_corrected) {
    return 0;
  }
  return photo.status === "ok" ? photo.flags.length : UNMEASURED_PRIORITY;
}

function getIntervalWidth(photo) {
  return (photo.severity_high ?? 0) - (photo.severity_low ?? 0);
}

function computeMean(values) {
  return values.reduce((sum, value) => sum + value) / values.length;
}

function computeMedian(sortedValues) {
  const middle = (sortedValues.length - 1) / 2;
  return (sortedValues[Math.floor(middle)] + sortedValues[Math.ceil(middle)]) / 2;
}

function renderSummary() {
  const severities = photos.map(getSeverity).filter((value) => value !== null);
  severities.sort((a, b) => a - b);
  const textById = {
    total: photos.length,
    measured: severities.length,
    flagged: photos.filter((photo) => getReviewPriority(photo) > 0).length,
    excluded: photos.filter((photo) => getVerdict(photo).excluded).length,
    mean: severities.length ? formatPercent(computeMean(severities)) : "–",
    median: severities.length ? formatPercent(computeMedian(severities)) : "–",
  };
  for (const [id, text] of Object.entries(textById)) {
    getElement(id).textContent = text;
  }
  renderHistogram(severities);
}

function renderHistogram(severities) {
  const lowerEdges = BIN_EDGES_PERCENT.slice(0, -1);
  const counts = lowerEdges.map(() => 0);
  for (const severity of severities) {
    counts[lowerEdges.findLastIndex((edge) => edge <= severity)] += 1;
  }
  const maxCount = Math.max(1, ...counts);
  const columns = counts.map((count, index) => {
    const bar = createElement("i", {
      style: `height: ${(MAX_BAR_HEIGHT_PX * count) / maxCount}px`,
    });
    const column = createElement("div");
    column.append(count || "", bar, `${BIN_EDGES_PERCENT[index]}–${BIN_EDGES_PERCENT[index + 1]}`);
    return column;
  });
  getElement("histogram").replaceChildren(...columns);
}

function formatDetails(photo) {
  if (photo.status !== "ok") {
    return photo.reason;
  }
  const details = [];
  if (photo.severity_high) {
    const limits = [photo.severity_low, photo.severity_high].map(formatPercent);
    details.push(`90% interval ${limits.join(" to ")}`);
  }
  for (const tissue of ["necrotic", "chlorotic", "eaten", "mildew"]) {
    const percent = photo[`${tissue}_percent`];
    if (percent >= MIN_LISTED_PERCENT) {
      details.push(`${formatPercent(percent)} ${tissue}`);
    }
  }
  for (const noun of ["lesion", "fruit", "flower", "pest"]) {
    const count = photo[`${noun}_count`];
    if (count) {
      details.push(formatCount(count, noun));
    }
  }
  if (photo.leaves.length > 1 && photo.leaves.length <= MAX_LISTED_LEAVES) {
    for (const [index, percent] of photo.leaves.entries()) {
      details.push(
        `no.\u00a0${index + 1}:\u00a0${percent === null ? "–" : formatPercent(percent)}`,
      );
    }
  }
  return details.join(" · ");
}

function formatSeverity(photo) {
  const verdict = getVerdict(photo);
  const severity = getSeverity(photo);
  if (severity === null) {
    return verdict.excluded ? "Excluded" : formatIdentifier(photo.status);
  }
  const isByUser = verdict.severity_percent !== null || photo.is_corrected;
  return formatPercent(severity) + (isByUser ? " (yours)" : "");
}

function renderVerdict(card, photo) {
  card.querySelector(".figure b").textContent = formatSeverity(photo);
  card.querySelector(".note").textContent = getVerdict(photo).note;
  card.classList.toggle("excluded", getVerdict(photo).excluded);
}

function createFlagBadge(flag) {
  return createElement("span", {
    className: "flag",
    textContent: formatIdentifier(flag),
    title: flagDescriptions[flag],
  });
}

function createCard(photo) {
  const card = getElement("card").content.firstElementChild.cloneNode(true);
  for (const link of card.querySelectorAll("a")) {
    if (photo.url) {
      const url = `${link.className}/${photo.url}`; // the class names the image directory
      link.href = url;
      link.firstChild.src = url;
    } else {
      link.remove();
    }
  }
  card.querySelector("h3").textContent = photo.file;
  card.querySelector(".detail").textContent = formatDetails(photo);
  card.querySelector(".flags").append(...photo.flags.map(createFlagBadge));
  renderVerdict(card, photo);
  return card;
}

/** Filter and sort the photos by the page's controls, and show the first page. */
function updatePhotoList() {
  const query = formatIdentifier(getElement("search").value.toLowerCase());
  const comparePhotos = COMPARATORS[getElement("order").value];
  listedPhotos = photos.filter((photo) => {
    const text = [photo.file, photo.status, ...photo.flags].join(" ");
    return formatIdentifier(text).toLowerCase().includes(query);
  });
  listedPhotos.sort((a, b) => comparePhotos(a, b) || compareNames(a.file, b.file));
  renderPage(0);
}

function renderPage(startIndex) {
  const endIndex = Math.min(startIndex + PAGE_SIZE, listedPhotos.length);
  getElement("photos").replaceChildren(...listedPhotos.slice(startIndex, endIndex).map(createCard));
  getElement("page-range").textContent = listedPhotos.length
    ? `${startIndex + 1}–${endIndex} of ${listedPhotos.length}`
    : "No photo matches";
  bindPageButton(getElement("previous"), startIndex - PAGE_SIZE);
  bindPageButton(getElement("next"), endIndex);
}

function bindPageButton(button, startIndex) {
  button.disabled = startIndex < 0 || startIndex >= listedPhotos.length;
  button.onclick = () => {
    renderPage(startIndex);
    getElement("order").scrollIntoView();
  };
}

function isSameVerdict(a, b) {
  return Object.keys(EMPTY_VERDICT).every((name) => a[name] === b[name]);
}

/** Return a row for each verdict in localStorage that was neither applied nor superseded. */
function listBrowserEdits() {
  const edits = loadStoredMap(`leafscout review ${location.pathname}`);
  return photos.flatMap((photo) => {
    const { verdict, replaces } = edits.get(`${photo.digest} ${photo.file}`) ?? {};
    if (
      !verdict ||
      isSameVerdict(verdict, replaces) ||
      !isSameVerdict(replaces, getVerdict(photo))
    ) {
      return [];
    }
    const excluded = verdict.excluded ? "yes" : "";
    return [[photo.file, excluded, verdict.severity_percent, verdict.note, photo.digest]];
  });
}

getElement("order").onchange = updatePhotoList;
getElement("search").oninput = updatePhotoList;
offerBrowserEdits("review.csv", "file,excluded,severity_percent,note,digest", listBrowserEdits());
renderSummary();
updatePhotoList();
