// Translation, and formatting of dates and numbers, in the selected language.

import createTranslator from "gettext.js";
import { parseTimestamp } from "./time.js";

const DEFAULT_LANGUAGE = "en";
const MIN_WHOLE_PERCENT = 10; // smaller percentages get one decimal

/** `{ name, reviewed, messages }` by language code. */
export const LANGUAGES = CATALOGUES;

const translator = createTranslator({ locale: DEFAULT_LANGUAGE });
for (const [code, { messages }] of Object.entries(LANGUAGES)) {
  translator.setMessages("messages", code, messages);
}

/** Return the code of the selected language. */
export function getLanguage() {
  return translator.getLocale();
}

/** Select `preferredCode` or, without one, the first browser language that has a catalogue. */
export function setLanguage(preferredCode) {
  const browserCodes = navigator.languages.flatMap((tag) => [tag, tag.split("-")[0]]);
  const supportedCode = [preferredCode, ...browserCodes].find((code) => code in LANGUAGES);
  translator.setLocale(supportedCode ?? DEFAULT_LANGUAGE);
}

/** Translate `messageId`, a string literal, and replace %1, %2… with `values`. */
export const t = (messageId, ...values) => translator.gettext(messageId, ...values);

/** Return the browser's regional variant of the selected language, such as `en-GB`. */
function getRegionalLocale() {
  return navigator.languages.find((tag) => tag.startsWith(getLanguage())) ?? getLanguage();
}

/** Format the date of an ISO 8601 timestamp or date, such as "1 March 2026". */
export function formatDate(timestamp) {
  const options = { day: "numeric", month: "long", year: "numeric" };
  return parseTimestamp(timestamp).toLocaleDateString(getRegionalLocale(), options);
}

/** Format `percent`, a number from 0 to 100. */
export function formatPercent(percent) {
  return (percent / 100).toLocaleString(getLanguage(), {
    style: "percent",
    maximumFractionDigits: percent < MIN_WHOLE_PERCENT ? 1 : 0,
  });
}

/** Convert the first character of `text` to upper case. */
export function capitalizeText(text) {
  return text.replace(/^./u, (character) => character.toUpperCase());
}

/** Join the non-empty strings in `details` with a middle dot. */
export function joinDetails(details) {
  return details.filter(Boolean).join(" · ");
}
