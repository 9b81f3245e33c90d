// Caching records, and the images of the newest reports, for offline reading.

import {
  getImageKey,
  getLastExpertTimestamp,
  isUnread,
  readRecords,
  writeRecords,
} from "../storage/account-database.js";
import { hasFreeSpace } from "../storage/device-database.js";
import { requestJson, sendRequest } from "./api.js";

// How many of the newest reports have each variant prefetched. Others are fetched on display.
const PREFETCHED_REPORT_COUNTS = { thumbnail: 100, overlay: 30 };
const EXPECTED_IMAGE_BYTES = 300_000;
const EXPECTED_OVERVIEW_BYTES = 50_000;

const prunedDatabases = new WeakSet();

/** Update the cached records from `/api/overview`, and send the pending read receipts. */
export async function fetchRecords(database, token) {
  const cachedRecords = await readRecords(database);
  const { json: overview, etag } = await requestJson(
    "/api/overview",
    { token, etag: cachedRecords?.etag, expectedBytes: EXPECTED_OVERVIEW_BYTES },
    (body) => body.plots && body.advisories,
  );
  await database.transaction("rw", database.records, async () => {
    let records = await readRecords(database);
    if (overview) {
      records = { ...overview, etag, seen: mergeReadState(overview.advisories, records?.seen) };
    }
    await writeRecords(database, { ...records, fetched: new Date().toISOString() });
  });
  await sendReadReceipts(await readRecords(database), token);
}

/** Build `records.seen`. An advisory that is new here may have been read on another device. */
function mergeReadState(advisories, previousTimestamps = {}) {
  const timestamps = {};
  for (const advisory of advisories) {
    timestamps[advisory.id] =
      previousTimestamps[advisory.id] ?? (advisory.read ? getLastExpertTimestamp(advisory) : "");
  }
  return timestamps;
}

async function sendReadReceipts(records, token) {
  const locallyReadAdvisories = records.advisories.filter(
    (advisory) => !advisory.read && !isUnread(advisory, records),
  );
  for (const { id } of locallyReadAdvisories) {
    await requestJson(`/api/advisories/${id}/read`, { token, json: {} }, (body) => body.id === id);
  }
}

/** Cache the `variant` of `photo`, unless it does not exist, is cached, or would not fit. */
export async function fetchImage(database, token, photo, variant) {
  const url = photo.pictures[variant];
  const imageKey = getImageKey(photo.id, variant);
  if (!url || (await database.pictures.get(imageKey))) {
    return;
  }
  if (!(await hasFreeSpace(EXPECTED_IMAGE_BYTES))) {
    return;
  }
  const { response, body } = await sendRequest(url, { token, expectedBytes: EXPECTED_IMAGE_BYTES });
  if (response.ok && body.type === "image/jpeg") {
    await database.pictures.put(body, imageKey);
  }
}

/** Cache the images of the newest reports, and evict the full-size images of older ones. */
export async function prefetchImages(database, token) {
  const { reports = [] } = (await readRecords(database)) ?? {};
  const cachedKeys = new Set(await database.pictures.toCollection().primaryKeys());
  // Prune once per page load, so that an old report keeps its images while it is open.
  if (!prunedDatabases.has(database)) {
    await pruneImages(database, reports, [...cachedKeys]);
    prunedDatabases.add(database);
  }
  for (const [variant, reportCount] of Object.entries(PREFETCHED_REPORT_COUNTS)) {
    for (const photo of listNewestPhotos(reports, reportCount)) {
      if (!cachedKeys.has(getImageKey(photo.id, variant))) {
        await fetchImage(database, token, photo, variant);
      }
    }
  }
}

function listNewestPhotos(reports, reportCount) {
  return reports.slice(0, reportCount).flatMap((report) => report.photos);
}

function pruneImages(database, reports, cachedKeys) {
  const recentPhotos = listNewestPhotos(reports, PREFETCHED_REPORT_COUNTS.thumbnail);
  const recentPhotoIds = new Set(recentPhotos.map((photo) => String(photo.id)));
  const staleKeys = cachedKeys.filter((imageKey) => {
    const [photoId, variant] = imageKey.split("/");
    return variant !== "thumbnail" && !recentPhotoIds.has(photoId);
  });
  return database.pictures.bulkDelete(staleKeys);
}
