// Notices about authentication, connectivity and downloads.

import { mdiAccountKey, mdiClockOutline, mdiDownload, mdiSignalOff } from "@mdi/js";
import { isIosBrowser } from "../browser-support.js";
import { formatDate, formatPercent, t } from "../i18n.js";
import { state } from "../state.js";
import { setSetting } from "../storage/device-database.js";
import { connectionStatus, downloadStatus, syncNow } from "../sync/scheduler.js";
import { Button, Notice } from "./controls.jsx";

/** Asks for a new invitation if the service has rejected the account's token. */
export function SignedOutNotice() {
  if (!state.value.account.signedOut) {
    return null;
  }
  return (
    <Notice variant="error" icon={mdiAccountKey} href="#join">
      {t("Ask your cooperative for a new invitation. Your reports are safe on this phone.")}
    </Notice>
  );
}

/** Counts the unsent items of this phone's earlier users, and of this user's earlier phones. */
export function StrandedItemNotices() {
  const { otherOutboxes, records, account } = state.value;
  return (
    <>
      {otherOutboxes.map(({ itemCount, signedOut }) => (
        <Notice variant="warning" icon={mdiClockOutline}>
          {t("Not sent yet, by an earlier user of this phone: %1.", itemCount)}{" "}
          {signedOut && t("To send them, that person needs a new invitation on this phone.")}
        </Notice>
      ))}
      {records?.stranded_count > 0 && !account.signedOut && (
        <Notice variant="warning" icon={mdiClockOutline}>
          {t(
            "Not sent yet, on a phone that you used before: %1. Open a new invitation there to send them.",
            records.stranded_count,
          )}
        </Notice>
      )}
    </>
  );
}

/** Warns that a browser on iOS deletes the outbox. */
export function EvictionNotice() {
  if (!isIosBrowser()) {
    return null;
  }
  return (
    <Notice variant="warning">
      {t(
        "This browser deletes unsent reports, and signs you out, after 7 days without a visit. The app on the Home Screen does not.",
      )}
    </Notice>
  );
}

/** Shows why the cached records cannot be updated, and their date. */
export function StaleDataNotice() {
  const { records, account } = state.value;
  if (account.signedOut) {
    return (
      <>
        <SignedOutNotice />
        {records && <p>{t("Last updated: %1", formatDate(records.fetched))}</p>}
      </>
    );
  }
  if (connectionStatus.value !== "offline" || !records) {
    return null;
  }
  return (
    <Notice icon={mdiSignalOff}>
      {t("No connection. Last updated: %1", formatDate(records.fetched))}
    </Notice>
  );
}

async function allowDownload() {
  await setSetting("download", true);
  await syncNow();
}

/** Shows the progress of the graph download, or what blocks it. */
export function DownloadNotice() {
  const status = downloadStatus.value;
  if (status === null) {
    return null;
  }
  if (status === "quota-exceeded") {
    return (
      <Notice variant="warning">
        {t("The phone is too full for the photo check. You can still send reports.")}
      </Notice>
    );
  }
  if (status === "awaiting-consent") {
    return (
      <Button icon={mdiDownload} onClick={allowDownload}>
        {t("Download the photo check (about 25 MB)")}
      </Button>
    );
  }
  return (
    <label class="progress-label">
      {t("Downloading the photo check: %1", formatPercent(Math.floor(100 * status)))}
      <progress value={status} />
    </label>
  );
}
