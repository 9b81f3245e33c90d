// The shell: it loads the view for the kind of results, and keeps it in step with the server.

import { ConnectionError, getJson, postFile, postJson } from "./shared/api.js";
import { chooseDirectory } from "./shared/chooser.js";
import { getBaseName, getElement, showMessage } from "./shared/dom.js";
import { editQueue } from "./shared/edits.js";
import { enableTooltips } from "./shared/glossary.js";
import { renderJob } from "./shared/jobs.js";
import { bindShortcuts, showHelp } from "./shared/shortcuts.js";

const POLL_INTERVAL_MS = 700;
const EDITABLE_KINDS = ["severity", "groups"];

let status = await getJson("status");
const isStartPage = status.can_start_jobs && location.search === "?start";
const kind = isStartPage ? "start" : status.kind;
const directory = status.directory;
let shownRevision = status.revision;
let problem = "";
let hasEnded = false;

function describeSaveState() {
  if (problem) {
    return "";
  }
  if (editQueue.pendingCount) {
    return "Saving…";
  }
  return status.has_outdated_tables ? "Saved, updating tables…" : "Saved";
}

function renderStatus() {
  const isEditable = EDITABLE_KINDS.includes(kind);
  const tableProblem = status.has_outdated_tables
    ? `Your changes are saved, but the tables are not updated yet. ${status.error}`
    : status.error;
  getElement("problem").textContent = problem || tableProblem;
  getElement("problem").hidden = !problem && !status.error;
  getElement("photos-missing").hidden = !status.are_photos_missing || kind === "start";
  getElement("save-state").textContent = isEditable ? describeSaveState() : "";
  getElement("undo").hidden = !isEditable;
  getElement("undo").disabled = !editQueue.canUndo;
  getElement("import").hidden = !isEditable;
  getElement("new-job").hidden = !status.can_start_jobs || kind === "start";
  renderJob(status.job);
}

/** Fetch the status, and reload the view if this tab, another one or a job changed the results. */
async function synchronize(view) {
  status = await getJson("status");
  if (!isStartPage && status.directory !== directory) {
    hasEnded = true;
    location.replace(location.pathname);
  } else if (status.revision !== shownRevision && !editQueue.pendingCount) {
    const sentCount = editQueue.sentCount;
    // A reply that was requested before an edit would hide that edit.
    await view.reload(() => editQueue.sentCount === sentCount);
    if (editQueue.sentCount === sentCount) {
      shownRevision = status.revision;
    }
  }
}

async function pollStatus(view) {
  try {
    await synchronize(view);
    problem = "";
  } catch (error) {
    problem = error.message;
  }
  if (!hasEnded) {
    renderStatus();
    setTimeout(pollStatus, POLL_INTERVAL_MS, view);
  }
}

function showFarewell(text) {
  hasEnded = true;
  const message = Object.assign(document.createElement("p"), { id: "farewell", textContent: text });
  document.body.replaceChildren(message);
}

async function quitViewer() {
  await editQueue.waitUntilIdle();
  await postJson("quit");
  showFarewell("Your changes are saved. You can close this page.");
}

async function importTable() {
  const input = getElement("import-file");
  const [file] = input.files;
  input.value = "";
  const { count } = await postFile(`${kind}/import`, file);
  showMessage(`${file.name} was imported. Photos that it matches: ${count}.`, "note");
}

async function locatePhotos() {
  const path = await chooseDirectory("Where are the photos now?", directory);
  if (path) {
    await postJson("locate", { path });
    location.reload();
  }
}

addEventListener("unhandledrejection", (event) => {
  // Errors of requests are for the user. Any other is a fault, and stays in the console.
  if (event.reason.isForUser) {
    event.preventDefault();
    if (!hasEnded && !(event.reason instanceof ConnectionError && problem)) {
      showMessage(event.reason.message);
    }
  }
});
addEventListener("beforeunload", (event) => {
  document.activeElement?.blur(); // commits a value that is being typed
  if (editQueue.pendingCount) {
    event.preventDefault();
  }
});
editQueue.addEventListener("change", (event) => {
  status.has_outdated_tables ||= event.detail.wasStored;
  shownRevision = null; // also discards an optimistic change that the server refused
  renderStatus();
});

if (kind !== "start") {
  document.title = `${getBaseName(directory)} · leafscout`;
  getElement("directory").textContent = getBaseName(directory);
  getElement("directory").title = directory;
}
getElement("undo").onclick = () => editQueue.undo();
getElement("import").onclick = () => getElement("import-file").click();
getElement("import-file").onchange = importTable;
getElement("locate").onclick = locatePhotos;
getElement("help").onclick = showHelp;
getElement("quit").onclick = quitViewer;
getElement("message-close").onclick = () => showMessage("");
enableTooltips();
renderStatus();

const { createView } = await import(`./${kind}/view.js`);
const view = await createView(getElement("view"), { directory, showFarewell });
if (EDITABLE_KINDS.includes(kind)) {
  bindShortcuts([
    { keys: ["Ctrl+Z"], description: "Undo", run: () => editQueue.undo() },
    { keys: ["Ctrl+Y", "Ctrl+Shift+Z"], description: "Redo", run: () => editQueue.redo() },
  ]);
}
bindShortcuts([{ keys: ["?"], description: "This help", run: showHelp }]);
if (status.job?.state === "done" && sessionStorage.reportedJob !== `${status.job.number}`) {
  sessionStorage.reportedJob = status.job.number; // such as the one that made these results
  showMessage(status.job.warnings.join("\n"), "warning");
}
document.body.dataset.kind = kind;
setTimeout(pollStatus, POLL_INTERVAL_MS, view);
