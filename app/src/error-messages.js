// Translations of the service's error codes.

import { formatDate, t } from "./i18n.js";
import { HttpStatus } from "./sync/api.js";

const FORMATTERS_BY_CODE = {
  not_farmer: () => t("The app is for farmers."),
  not_found: () => t("The cooperative no longer has this plot or record."),
  invitation_spent: () => t("This invitation has been used or is too old. Ask for a new one."),
  key_reused: () => t("It arrived before you changed it. Sending it again makes a second report."),
  already_corrected: () => t("This record has been corrected already. Open it again."),
  invalid_date: ({ date }) => t("This day is not possible: %1", formatDate(date)),
  empty_report: () => t("Take a photo or write a note first."),
  too_many_photos: ({ limit }) => t("A report takes %1 photos at most.", limit),
  photo_too_large: () => t("It is too large. Send fewer photos."),
  empty_photo: ({ name }) => t("This phone cannot read %1. Take the photo with the camera.", name),
  rate_limited: ({ minutes }) => t("Too many attempts. Minutes to wait: %1", minutes),
  disk_full: describeStorageFault,
  storage_fault: describeStorageFault,
};

// For a proxy's responses, and for stored rejections that have no code.
const CODES_BY_STATUS = {
  [HttpStatus.NOT_FOUND]: "not_found",
  [HttpStatus.CONTENT_TOO_LARGE]: "photo_too_large",
};

function describeStorageFault() {
  return t("The cooperative cannot store anything now. Tell them, and try again later.");
}

/**
 * Describe a request's error, or an outbox item's `refusal`, in the selected language. Other codes
 * get `detail`, which the service translated to the language that was selected at the time.
 */
export function describeError({ status, code = CODES_BY_STATUS[status], values, detail }) {
  const message = FORMATTERS_BY_CODE[code]?.(values);
  return message ?? detail ?? t("No connection. Try again where there is a signal.");
}
