// One database per account, so that no data is shown or sent under another account.
// Its names are a stored format.
//
// drafts, outbox: the only copy of unsent data; see drafts.js.
// records: one row, the cached `/api/overview` response plus `etag`, `fetched` (a timestamp) and
//   `seen` (by advisory ID, the timestamp of the last expert message that was displayed).
// pictures: cached JPEG blobs, by `<photo ID>/<variant>`.

import Dexie from "dexie";
import { DURABLE_OPTIONS, isQuotaError } from "./device-database.js";

const RECORDS_KEY = 1;

const databasesByAccountId = new Map();

/** Return the Dexie instance for a row of the `accounts` table. */
export function getAccountDatabase({ account: accountId }) {
  if (!databasesByAccountId.has(accountId)) {
    const database = new Dexie(`leafscout-${accountId}`, DURABLE_OPTIONS);
    database.version(1).stores({ drafts: "kind", outbox: "++id, &key", records: "", pictures: "" });
    databasesByAccountId.set(accountId, database);
  }
  return databasesByAccountId.get(accountId);
}

/** Delete the database of `account`, including its drafts and outbox. */
export async function deleteAccountDatabase(account) {
  await getAccountDatabase(account).delete();
  databasesByAccountId.delete(account.account);
}

/** Resolve to the cached records, or to undefined before the first synchronization. */
export function readRecords(database) {
  return database.records.get(RECORDS_KEY);
}

/** Replace the cached records. */
export function writeRecords(database, records) {
  return database.records.put(records, RECORDS_KEY);
}

/** Return the `pictures` key of a photo's `variant`: "thumbnail", "preview" or "overlay". */
export function getImageKey(photoId, variant) {
  return `${photoId}/${variant}`;
}

/** Call `write`. If the quota is exceeded, evict the cached images and call it once more. */
export async function writeWithEviction(database, write) {
  try {
    return await write();
  } catch (error) {
    if (!isQuotaError(error)) {
      throw error;
    }
    await database.pictures.clear();
    return write();
  }
}

/** Return the timestamp of the last message in `advisory` that the farmer did not write. */
export function getLastExpertTimestamp(advisory) {
  const messages = [advisory, ...advisory.replies];
  return messages.filter((message) => message.author.role !== "farmer").pop().sent;
}

/** Return whether `advisory` is unread locally. The service's `read` flag lags while offline. */
export function isUnread(advisory, records) {
  return records.seen[advisory.id] !== getLastExpertTimestamp(advisory);
}

/** Record locally that all of `advisory` has been displayed. */
export function markAdvisoryRead(database, advisory) {
  const changes = { [`seen.${advisory.id}`]: getLastExpertTimestamp(advisory) };
  return database.records.update(RECORDS_KEY, changes);
}
