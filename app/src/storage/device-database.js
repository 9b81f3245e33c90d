// The database that all accounts on a phone share. Its names are a stored format.
//
// settings: `account` (the current one), `language`, `graphs` (the active graph manifest),
//   `download` (consent to download under Data Saver), `device` (a random key) and `acknowledged`
//   (whether the last item to leave an outbox was sent, and not deleted or edited).
// accounts: `{ account, token, person, code, signedOut, withPlace, strandedCount }`. The last is the
//   number of unsent items that the service has been told of.
// joinings: `{ code, key }`, the idempotency key of each unfinished join request.
// parts: blobs of the runtime and graphs, by SHA-256.

import Dexie from "dexie";

const RESERVED_BYTES = 20e6; // left free by downloads, for new reports
const KEY_BYTES = 16;

/** Dexie options under which a write resolves only after it is flushed to disk. */
export const DURABLE_OPTIONS = { chromeTransactionDurability: "strict", cache: "disabled" };

/** The Dexie instance of this database. */
export const deviceDatabase = new Dexie("leafscout", DURABLE_OPTIONS);
deviceDatabase
  .version(1)
  .stores({ settings: "", accounts: "account", joinings: "code", parts: "" });

/** Resolve to the setting `name`, or to undefined if it is not set. */
export function getSetting(name) {
  return deviceDatabase.settings.get(name);
}

/** Store `value` as the setting `name`. */
export function setSetting(name, value) {
  return deviceDatabase.settings.put(value, name);
}

/** Resolve to the current account's row, or to undefined if nobody is signed in. */
export async function getCurrentAccount() {
  const accountId = await getSetting("account");
  return deviceDatabase.accounts.get(accountId ?? "");
}

/** Encode the Uint8Array `bytes` as lower-case hexadecimal. */
export function encodeHex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Return 128 random bits in hexadecimal, for use as an ID or an idempotency key. */
export function generateKey() {
  return encodeHex(crypto.getRandomValues(new Uint8Array(KEY_BYTES)));
}

/** Resolve to whether storing `byteCount` bytes leaves `RESERVED_BYTES` of the quota free. */
export async function hasFreeSpace(byteCount) {
  const { quota, usage } = await navigator.storage.estimate();
  return quota - usage > byteCount + RESERVED_BYTES;
}

/** Return whether `error`, or the error that Dexie wrapped in it, is a `QuotaExceededError`. */
export function isQuotaError(error) {
  return [error.name, error.inner?.name].includes("QuotaExceededError");
}
