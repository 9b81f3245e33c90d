// Time units, and ISO 8601 timestamps in the phone's time zone.

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;

const ISO_DATE_LENGTH = "YYYY-MM-DD".length;
const ISO_TIMESTAMP_LENGTH = "YYYY-MM-DDThh:mm:ss".length;

/** Resolve after `delayMs` milliseconds. */
export function sleep(delayMs) {
  return new Promise((resolve) => setTimeout(resolve, delayMs));
}

/** Return the local time at `epochMs` without an offset, such as `2026-03-01T14:05:00`. */
export function getLocalTimestamp(epochMs = Date.now()) {
  const shiftedTime = new Date(epochMs - new Date(epochMs).getTimezoneOffset() * MINUTE_MS);
  return shiftedTime.toISOString().slice(0, ISO_TIMESTAMP_LENGTH);
}

/** Return the local date at `epochMs`, such as `2026-03-01`. */
export function getLocalDate(epochMs = Date.now()) {
  return getLocalTimestamp(epochMs).slice(0, ISO_DATE_LENGTH);
}

/** Parse an ISO 8601 timestamp or date. A date becomes local noon, so no time zone shifts it. */
export function parseTimestamp(timestamp) {
  return new Date(timestamp.length === ISO_DATE_LENGTH ? `${timestamp}T12:00` : timestamp);
}
