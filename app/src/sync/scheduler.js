// Schedules synchronization while the app is open: polling, with exponential backoff for retries.

import { signal } from "@preact/signals";
import { getAccountDatabase, readRecords } from "../storage/account-database.js";
import { getCurrentAccount, getSetting, isQuotaError } from "../storage/device-database.js";
import { SECOND_MS } from "../time.js";
import { hasPendingItems, syncAccounts, syncImages } from "./accounts.js";
import { HttpStatus } from "./api.js";
import { downloadGraphs } from "./graphs.js";

const POLL_INTERVAL_SECONDS = 120;
const INITIAL_RETRY_DELAY_SECONDS = 2;
const BACKOFF_FACTOR = 1.5;

/** "syncing", "online" or "offline". */
export const connectionStatus = signal("online");
/** The error with which the service refused the last synchronization, or null. */
export const serviceError = signal(null);
/** The downloaded fraction from 0 to 1, "quota-exceeded", "awaiting-consent", or null when idle. */
export const downloadStatus = signal(null);

let timer;
let isRunning = false;
let isRerunRequested = false;
let retryDelaySeconds = INITIAL_RETRY_DELAY_SECONDS;

/** Synchronize now, periodically, and whenever the page comes online or becomes visible. */
export function startScheduler() {
  addEventListener("online", syncNow);
  addEventListener("offline", () => {
    connectionStatus.value = "offline";
  });
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) {
      syncNow();
    }
  });
  syncNow();
}

/** Reset the backoff and synchronize. */
export function syncNow() {
  retryDelaySeconds = INITIAL_RETRY_DELAY_SECONDS;
  return runSyncCycle();
}

/** Synchronize now, and register a background sync in case the app is closed while offline. */
export function requestOutboxSync() {
  navigator.serviceWorker.ready
    .then((registration) => registration.sync?.register("outbox"))
    .catch(console.warn);
  syncNow();
}

async function runSyncCycle() {
  isRerunRequested = isRunning;
  if (isRunning) {
    return;
  }
  isRunning = true;
  clearTimeout(timer);
  connectionStatus.value = "syncing";
  const error = await syncAccounts().catch((thrownError) => thrownError);
  const isOutboxPending = await hasPendingItems().catch(() => false);
  serviceError.value = error?.detail ? error : null;
  connectionStatus.value = error && !error.detail ? "offline" : "online";
  isRunning = false;
  if (isRerunRequested) {
    return runSyncCycle();
  }
  timer = setTimeout(() => {
    if (isOutboxPending || !document.hidden) {
      runSyncCycle();
    }
  }, POLL_INTERVAL_SECONDS * SECOND_MS);
  const needsRetry = error ? error.status !== HttpStatus.UNAUTHORIZED : await downloadAssets();
  if (needsRetry || isOutboxPending) {
    scheduleRetry(error?.retryAfterSeconds);
  }
}

function scheduleRetry(minDelaySeconds = 0) {
  clearTimeout(timer);
  timer = setTimeout(runSyncCycle, Math.max(retryDelaySeconds, minDelaySeconds) * SECOND_MS);
  retryDelaySeconds = Math.min(retryDelaySeconds * BACKOFF_FACTOR, POLL_INTERVAL_SECONDS);
}

/** Download images and graphs. Resolves to true if that failed or a report is still processing. */
async function downloadAssets() {
  const account = await getCurrentAccount();
  const records = account && (await readRecords(getAccountDatabase(account)));
  if (!records) {
    return false;
  }
  try {
    await syncImages(account);
    await updateGraphs(account.token, records.graphs);
  } catch (error) {
    if (!isQuotaError(error)) {
      return true;
    }
    downloadStatus.value = "quota-exceeded";
  }
  return records.reports.some((report) => report.status === "waiting");
}

/** Under Data Saver, the download needs consent until the network is on the phone. */
async function updateGraphs(token, edition) {
  const graphs = await getSetting("graphs");
  const hasConsent = (await getSetting("download")) || graphs?.tagger || graphs?.severity;
  if (navigator.connection?.saveData && !hasConsent) {
    downloadStatus.value = "awaiting-consent";
    return;
  }
  const isComplete = await downloadGraphs(token, edition, (fraction) => {
    downloadStatus.value = fraction;
  });
  if (isComplete) {
    downloadStatus.value = null;
  }
}
