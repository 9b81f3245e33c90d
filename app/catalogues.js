// Convert the translations in locale/*.po to the format that gettext.js loads.

import fs from "node:fs";
import path from "node:path";
import { po } from "gettext-parser";

const LOCALE_DIRECTORY = path.join(import.meta.dirname, "locale");

/** Return the absolute path of each `<language code>.po` file. */
export function listCataloguePaths() {
  return fs
    .readdirSync(LOCALE_DIRECTORY)
    .filter((fileName) => fileName.endsWith(".po"))
    .map((fileName) => path.join(LOCALE_DIRECTORY, fileName));
}

function loadCatalogue(filePath) {
  const { headers, translations } = po.parse(fs.readFileSync(filePath));
  const translatedEntries = Object.values(translations[""]).filter(
    (entry) => entry.msgid && entry.msgstr[0] && !entry.comments?.flag?.includes("fuzzy"),
  );
  return {
    name: headers["X-Language-Name"],
    reviewed: Boolean(headers["X-Reviewed-By"]),
    messages: Object.fromEntries(translatedEntries.map((entry) => [entry.msgid, entry.msgstr[0]])),
  };
}

/** Return `{ name, reviewed, messages }` by language code, including English. */
export function loadCatalogues() {
  const catalogues = { en: { name: "English", reviewed: true, messages: {} } };
  for (const filePath of listCataloguePaths()) {
    catalogues[path.basename(filePath, ".po")] = loadCatalogue(filePath);
  }
  return catalogues;
}
