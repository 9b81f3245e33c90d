// Sending outbox items. An item is deleted only after a response that acknowledges it.

import { getImageKey, writeWithEviction } from "../storage/account-database.js";
import { setSetting } from "../storage/device-database.js";
import { SECOND_MS, sleep } from "../time.js";
import { HttpStatus, isAuthenticationError, requestJson } from "./api.js";

const MAX_CONCURRENT_UPLOADS = 3; // of items with photos
const FLUSH_TIMEOUT_MS = 10 * SECOND_MS;

const runningAttempts = new Set();
const runningUploads = new Set();

const HANDLERS_BY_TYPE = {
  report: {
    getUrl: () => "/api/reports",
    buildRequest: ({ key, fields, photos }) => ({
      form: buildFormData({ key, ...fields }, photos),
      // Concurrent uploads share the connection.
      expectedBytes:
        runningUploads.size * photos.reduce((byteCount, photo) => byteCount + photo.blob.size, 0),
    }),
    isAcknowledgement: (item, report) => report.key === item.key,
    updateRecords(records, item, report) {
      records.reports = [report, ...records.reports.filter(({ id }) => id !== report.id)];
      if (report.kind === "input") {
        invalidateHarvestDate(records, report.plot_id);
      }
    },
  },
  reply: {
    getUrl: ({ subject }) => `/api/advisories/${subject}/replies`,
    buildRequest: ({ key, fields }) => ({ json: { key, ...fields } }),
    isAcknowledgement: (item, reply) => reply.id && reply.text === item.fields.text,
    updateRecords(records, item, reply) {
      const replies = records.advisories.find(({ id }) => id === item.subject)?.replies;
      if (replies?.every(({ id }) => id !== reply.id)) {
        replies.push(reply);
      }
    },
  },
  correction: {
    getUrl: ({ subject }) => `/api/inputs/${subject}/correction`,
    buildRequest: ({ fields: { plot, ...json } }) => ({ json }),
    isAcknowledgement: (item, entry) => entry.corrects_id === item.subject,
    updateRecords: (records, item, entry) => invalidateHarvestDate(records, entry.plot_id),
  },
};

function buildFormData(fields, photos) {
  const formData = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    formData.append(name, value);
  }
  for (const photo of photos) {
    formData.append("photos", photo.blob, photo.name);
  }
  return formData;
}

/** The cached date may now be too early, and only the service can compute the new one. */
function invalidateHarvestDate(records, plotId) {
  for (const plot of records.plots) {
    if (plot.id === plotId) {
      plot.harvest = null;
    }
  }
}

/** Return a Dexie collection of the outbox items that the service has not rejected. */
export function selectPendingItems(database) {
  return database.outbox.filter((item) => !item.refusal);
}

/**
 * Start an attempt for each pending item that has none in any tab or worker, and resolve to a
 * transient error, if any. Attempts that take over `FLUSH_TIMEOUT_MS` continue in the background.
 * Authentication and rate-limit errors are thrown, because they apply to every item.
 */
export async function flushOutbox(database, token) {
  const errors = [];
  const items = await selectPendingItems(database).toArray();
  const attempts = items.map((item) => {
    const attempt = attemptItem(database, token, item, errors);
    return trackPromise(runningAttempts, attempt);
  });
  await Promise.race([Promise.all(attempts), sleep(FLUSH_TIMEOUT_MS)]);
  const accountError = errors.find(isAccountError);
  if (accountError) {
    throw accountError;
  }
  return errors.pop();
}

/** Resolve when the attempts that this tab or worker started have ended. */
export function waitForAttempts() {
  return Promise.all(runningAttempts);
}

/**
 * Cancel any attempt to send `item`, in any tab or worker, and call `removeItem` with no new one
 * starting. Resolves to its result.
 */
export function withdrawItem(item, removeItem) {
  return navigator.locks.request(getLockName(item), { steal: true }, async () => {
    await setSetting("acknowledged", false);
    return removeItem();
  });
}

function getLockName(item) {
  return `outbox-${item.key}`;
}

/** Keep `promise` in the set `promises` until it settles. */
function trackPromise(promises, promise) {
  const trackedPromise = promise.finally(() => promises.delete(trackedPromise));
  promises.add(trackedPromise);
  return trackedPromise;
}

/** Send `item` under its lock. A rejection is stored, and any other error appended to `errors`. */
async function attemptItem(database, token, item, errors) {
  const abortController = new AbortController();

  async function sendOnce() {
    if (errors.some(isAccountError)) {
      return;
    }
    try {
      await sendItem(database, item.id, { token, abortController });
    } catch (error) {
      if (isPermanentError(error) && !isAccountError(error)) {
        const { status, code, values, detail } = error;
        const refusal = { status, code, values, detail };
        await database.outbox.update(item.id, { refusal }).catch(console.warn);
      } else {
        errors.push(error);
      }
    }
  }

  await navigator.locks
    .request(
      getLockName(item),
      { ifAvailable: true },
      (lock) => lock && queueRequest(item, sendOnce),
    )
    .catch(() => abortController.abort()); // `withdrawItem` stole the lock
}

/** Call `send` after earlier replies to the same advisory, or when an upload slot is free. */
async function queueRequest(item, send) {
  if (item.type === "reply") {
    return navigator.locks.request(`replies-${item.subject}`, send);
  }
  if (!item.photos?.length) {
    return send();
  }
  while (runningUploads.size >= MAX_CONCURRENT_UPLOADS) {
    await Promise.race(runningUploads);
  }
  return trackPromise(runningUploads, send());
}

function isAccountError(error) {
  return isAuthenticationError(error) || error.status === HttpStatus.TOO_MANY_REQUESTS;
}

/** A 4xx from the service is permanent. So is a proxy's 413, although it has no `detail`. */
function isPermanentError({ status, detail }) {
  const isClientError =
    status >= HttpStatus.BAD_REQUEST && status < HttpStatus.INTERNAL_SERVER_ERROR;
  return status === HttpStatus.CONTENT_TOO_LARGE || (isClientError && Boolean(detail));
}

async function sendItem(database, itemId, requestOptions) {
  const item = await database.outbox.get(itemId);
  if (!item || item.refusal) {
    return;
  }
  const handler = HANDLERS_BY_TYPE[item.type];
  const { json } = await requestJson(
    handler.getUrl(item),
    { ...requestOptions, ...handler.buildRequest(item) },
    (body) => handler.isAcknowledgement(item, body),
  );
  await setSetting("acknowledged", true).catch(console.warn);
  await writeWithEviction(database, () =>
    database.transaction("rw", database.outbox, database.records, async () => {
      await database.outbox.delete(item.id);
      await database.records.toCollection().modify((records) => {
        handler.updateRecords(records, item, json);
        records.etag = null;
      });
    }),
  );
  if (item.photos) {
    await cachePreviews(database, item.photos, json.photos);
  }
}

/** Cache the uploaded photos as previews. A failure only costs a later download. */
function cachePreviews(database, uploadedPhotos, photoRecords) {
  const blobs = uploadedPhotos.map((photo) => photo.blob);
  const imageKeys = photoRecords.map(({ id }) => getImageKey(id, "preview"));
  return database.pictures.bulkPut(blobs, imageKeys).catch(console.warn);
}
