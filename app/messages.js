// Update each locale/*.po from the sources: add new messages untranslated, and remove unused ones.
// With --check, write nothing and list messages that are untranslated, unused or have mismatched
// placeholders.

import fs from "node:fs";
import path from "node:path";
import { po } from "gettext-parser";
import { listCataloguePaths } from "./catalogues.js";

const SOURCE_DIRECTORY = path.join(import.meta.dirname, "src");

/** Return the sorted, unique first arguments of all `t()` calls in the sources. */
function extractMessageIds() {
  const messageIds = new Set();
  for (const relativePath of fs.globSync("**/*.{js,jsx}", { cwd: SOURCE_DIRECTORY })) {
    const source = fs.readFileSync(path.join(SOURCE_DIRECTORY, relativePath), "utf8");
    for (const [, literal] of source.matchAll(/\bt\(\s*("[^"]*")?/g)) {
      if (!literal) {
        throw new Error(`${relativePath}: the first argument of t() must be a string literal.`);
      }
      messageIds.add(JSON.parse(literal));
    }
  }
  return [...messageIds].sort();
}

function listPlaceholders(message) {
  return [...new Set(message.match(/%\d/g))].sort().join();
}

function findInvalidMessageIds(entries, messageIds) {
  const untranslatedIds = messageIds.filter((messageId) => {
    const translation = entries[messageId]?.msgstr[0];
    return !translation || listPlaceholders(translation) !== listPlaceholders(messageId);
  });
  const unusedIds = Object.keys(entries).filter(
    (messageId) => messageId && !messageIds.includes(messageId),
  );
  return [...untranslatedIds, ...unusedIds];
}

function checkCatalogue(filePath, messageIds) {
  const entries = po.parse(fs.readFileSync(filePath, "utf8")).translations[""];
  for (const messageId of findInvalidMessageIds(entries, messageIds)) {
    console.log(`${path.basename(filePath)}: ${messageId}`);
    process.exitCode = 1;
  }
}

function updateCatalogue(filePath, messageIds) {
  const catalogue = po.parse(fs.readFileSync(filePath, "utf8"));
  const entries = {};
  // The entry with an empty ID holds the headers.
  for (const msgid of ["", ...messageIds]) {
    entries[msgid] = catalogue.translations[""][msgid] ?? { msgid, msgstr: [""] };
  }
  const content = po.compile({ ...catalogue, translations: { "": entries } }, { foldLength: 0 });
  fs.writeFileSync(filePath, content);
}

const processCatalogue = process.argv.includes("--check") ? checkCatalogue : updateCatalogue;
const sourceMessageIds = extractMessageIds();
for (const filePath of listCataloguePaths()) {
  processCatalogue(filePath, sourceMessageIds);
}
