// Reports of release 0.2 kept the user's edits in localStorage, which only a page at the same
// address can read. This exports them as a table for the viewer. It never deletes them.

const DISMISSED_STORAGE_KEY = `leafscout dismissed ${location.pathname}`;

function loadStoredMap(storageKey) {
  return new Map(JSON.parse(localStorage.getItem(storageKey) ?? "[]"));
}

/** Quote a CSV cell, after `formulaPrefix` if a spreadsheet would evaluate it. */
function formatCsvCell(value, formulaPrefix) {
  const text = String(value ?? "").replace(/^[=+\-@\t\r]/, `${formulaPrefix}$&`);
  return `"${text.replaceAll('"', '""')}"`;
}

/** Offer `rows` for download, if there are any. Their first column is a file name. */
function offerBrowserEdits(fileName, header, rows) {
  const banner = document.getElementById("browser-edits");
  const saveButton = document.getElementById("save");
  banner.hidden = !rows.length || DISMISSED_STORAGE_KEY in localStorage;
  saveButton.textContent = `Save ${fileName}`;
  saveButton.onclick = () => {
    const lines = rows.map((row) =>
      row.map((cell, index) => formatCsvCell(cell, index ? "'" : "./")).join(","),
    );
    const text = [`\ufeff${header}`, ...lines, ""].join("\r\n");
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: fileName }).click();
  };
  document.getElementById("dismiss").onclick = () => {
    localStorage.setItem(DISMISSED_STORAGE_KEY, "");
    banner.hidden = true;
  };
}
