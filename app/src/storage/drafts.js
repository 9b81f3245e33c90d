// Drafts and outbox items. Every edit is stored at once, because the system may close the app while
// the camera is open. These field names are a stored format:
//
// draft: `{ kind, key, photos, fields, place, touched, guessPhotoIds }`. `kind` is a report kind, or
//   from `getDraftKind`. `key` is the idempotency key, `place` is `{ latitude, longitude }`,
//   `touched` is the time of the last edit in epoch milliseconds, and `guessPhotoIds` optionally
//   lists the photos that `fields.guess` is about.
// photo: `{ id, name, blob, taken, place, exifBytes }`.
// outbox item: `{ id, type, key, made, fields, subject, photos, suggestion, refusal }`. `made` is
//   the creation timestamp, `subject` is the ID of the advisory or input that the item refers to,
//   and `refusal` is `{ status, code, values, detail }` after the service has rejected the item.

import { embedExif } from "../photos/exif.js";
import { HttpStatus } from "../sync/api.js";
import { getLocalDate } from "../time.js";
import { writeWithEviction } from "./account-database.js";
import { generateKey } from "./device-database.js";

/** The service's limit on photos in one report. */
export const MAX_PHOTO_COUNT = 10;

const FIELD_NAMES_BY_KIND = {
  problem: ["plot", "note", "guess"],
  growth: ["plot", "note", "guess", "stage"],
  input: ["plot", "note", "date", "product", "dose", "operator"],
};

const CONTENT_FIELD_NAMES = ["note", "stage", "product", "dose", "text", "reason"];

/** Return the `kind` of the draft of a "reply" or "correction" to the record `subject`. */
export function getDraftKind({ type, subject }) {
  return `${type}/${subject}`;
}

/** Return an empty, unsaved draft of `kind`. */
export function createDraft(kind) {
  return { kind, key: generateKey(), photos: [], fields: {} };
}

/** Return whether a draft has a photo, a growth stage or typed text. */
export function hasContent({ photos, fields }) {
  return photos.length > 0 || CONTENT_FIELD_NAMES.some((name) => fields[name]?.trim());
}

/**
 * Return a stored `draft` without the values that would be wrong in a new report: a guess about
 * removed photos, and the date of a spray or the choices of an empty form from an earlier day.
 */
export function removeStaleFields(draft) {
  const { kind, photos, guessPhotoIds } = draft;
  const isFromEarlierDay = getLocalDate(draft.touched) !== getLocalDate();
  const fields = isFromEarlierDay && !hasContent(draft) ? {} : { ...draft.fields };
  if (isFromEarlierDay && kind === "input" && hasContent(draft)) {
    fields.date = ""; // neither day is a safe default
  }
  if (!photos.some(({ id }) => guessPhotoIds?.includes(id) ?? true)) {
    delete fields.guess;
  }
  if (!photos.length) {
    delete fields.dateSource;
  }
  return { ...draft, fields };
}

/** Return the latest capture time of `photos`, in local time, or undefined if none has one. */
export function getLastCaptureTime(photos) {
  return photos
    .map((photo) => photo.taken)
    .filter(Boolean)
    .sort()
    .pop();
}

/** Call `mutateDraft` on the stored or a new draft of `kind`, and store the result atomically. */
export function updateDraft(database, kind, mutateDraft) {
  return writeWithEviction(database, () =>
    database.transaction("rw", database.drafts, async () => {
      const draft = removeStaleFields((await database.drafts.get(kind)) ?? createDraft(kind));
      const previousGuess = draft.fields.guess;
      mutateDraft(draft);
      if (draft.fields.guess !== previousGuess) {
        draft.guessPhotoIds = draft.photos.map(({ id }) => id);
      }
      // The next photo may be taken at another location.
      if (!hasContent(draft)) {
        delete draft.place;
      }
      await database.drafts.put({ ...draft, touched: Date.now() });
    }),
  );
}

/**
 * Move the draft of `kind` to the outbox. Concurrent calls from any tabs add one item.
 *
 * @param {import("dexie").Dexie} database The account's database.
 * @param {string} kind
 * @param {object} submission
 * @param {Record<string, string>} submission.fields The form's values.
 * @param {boolean} submission.includeLocation Whether coordinates may be sent.
 * @param {object} [submission.suggestion] The tagger's result, displayed while the item is pending.
 */
export async function enqueueDraft(database, kind, { fields, includeLocation, suggestion }) {
  const draft = await database.drafts.get(kind);
  if (!draft) {
    throw new Error(`No draft of kind "${kind}" is stored.`);
  }
  const item = {
    type: "report",
    key: draft.key,
    made: new Date().toISOString(),
    fields: buildReportFields(draft, fields, includeLocation),
    photos: await Promise.all(draft.photos.map((photo) => prepareUpload(photo, includeLocation))),
    suggestion,
  };
  await writeWithEviction(database, () =>
    database.transaction("rw", database.drafts, database.outbox, async () => {
      const currentDraft = await database.drafts.get(kind);
      if (currentDraft?.key !== draft.key) {
        return;
      }
      await database.drafts.delete(kind);
      await database.outbox.add(item);
    }),
  );
}

function buildReportFields({ kind, photos, place }, formValues, includeLocation) {
  const filledEntries = FIELD_NAMES_BY_KIND[kind]
    .filter((name) => formValues[name]?.trim())
    .map((name) => [name, formValues[name].trim()]);
  const captureTime = kind === "input" ? undefined : getLastCaptureTime(photos);
  const usesCaptureTime =
    captureTime?.startsWith(getLocalDate()) || formValues.dateSource === "photo";
  const reportTime = captureTime && usesCaptureTime ? captureTime : Date.now();
  return {
    kind,
    taken: new Date(reportTime).toISOString(),
    ...Object.fromEntries(filledEntries),
    ...(includeLocation && place),
  };
}

async function prepareUpload(photo, includeLocation) {
  const upload = { ...photo, place: includeLocation ? photo.place : undefined };
  return { ...upload, ...(await embedExif(upload)) };
}

/** Return the idempotency key to send `item` with again. It is new only after a conflict. */
export function getRetryKey(item) {
  return item.refusal?.status === HttpStatus.CONFLICT ? generateKey() : item.key;
}

/**
 * Turn the outbox item `itemId` back into a draft. It keeps its idempotency key, in case an earlier
 * attempt did arrive.
 *
 * @returns {Promise<"restored" | "sent" | "draft-exists">} Only the first changes anything.
 */
export function restoreDraft(database, itemId) {
  return database.transaction("rw", database.drafts, database.outbox, async () => {
    const item = await database.outbox.get(itemId);
    if (!item) {
      return "sent";
    }
    const { kind = getDraftKind(item), latitude, longitude, taken, ...fields } = item.fields;
    const existingDraft = await database.drafts.get(kind);
    if (existingDraft && hasContent(existingDraft)) {
      return "draft-exists";
    }
    const photos = item.photos ?? [];
    if (Date.parse(taken) === Date.parse(getLastCaptureTime(photos))) {
      fields.dateSource = "photo";
    }
    await database.drafts.put({
      kind,
      key: getRetryKey(item),
      photos,
      fields,
      place: latitude === undefined ? undefined : { latitude, longitude },
      touched: Date.now(),
    });
    await database.outbox.delete(itemId);
    return "restored";
  });
}

/**
 * Add a "reply" to the advisory `subject`, or a "correction" of that input, to the outbox, and
 * delete its draft.
 */
export function enqueueItem(database, type, subject, fields) {
  const item = {
    type,
    subject,
    fields,
    key: generateKey(),
    made: new Date().toISOString(),
  };
  return writeWithEviction(database, () =>
    database.transaction("rw", database.drafts, database.outbox, async () => {
      await database.drafts.delete(getDraftKind(item));
      await database.outbox.add(item);
    }),
  );
}
