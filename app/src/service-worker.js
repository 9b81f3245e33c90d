// Caches the app's files for offline use, and synchronizes while the app is closed.

import { precacheAndRoute } from "workbox-precaching";
import { setLanguage, t } from "./i18n.js";
import { getAccountDatabase, isUnread, readRecords } from "./storage/account-database.js";
import { getCurrentAccount, getSetting } from "./storage/device-database.js";
import { hasPendingItems, syncAccounts, syncImages } from "./sync/accounts.js";
import { waitForAttempts } from "./sync/outbox.js";

precacheAndRoute(PRECACHE_MANIFEST, { ignoreURLParametersMatching: [/./] });

self.addEventListener("message", (event) => {
  // Pages of the previous version send this message, so its text must not change.
  if (event.data === "take over") {
    self.skipWaiting();
  }
});
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));
self.addEventListener("sync", (event) => event.waitUntil(runBackgroundSync()));
self.addEventListener("periodicsync", (event) => event.waitUntil(runBackgroundSync()));
self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(self.clients.openWindow("/app/#advice"));
});

/** Synchronize once. Rejects while outbox items are pending, so that the browser retries. */
async function runBackgroundSync() {
  const previousTimestamps = await listUnreadTimestamps();
  await syncAccounts();
  const currentTimestamps = await listUnreadTimestamps();
  if (currentTimestamps.some((timestamp) => !previousTimestamps.includes(timestamp))) {
    await showAdvisoryNotification(currentTimestamps.length);
  }
  const account = await getCurrentAccount();
  if (account) {
    await syncImages(account).catch(console.warn);
  }
  await waitForAttempts();
  if (await hasPendingItems()) {
    throw new Error("The outbox still has pending items.");
  }
}

/** Return the `updated` timestamp of each unread advisory of the current account. */
async function listUnreadTimestamps() {
  const account = await getCurrentAccount();
  const records = account && (await readRecords(getAccountDatabase(account)));
  return (records?.advisories ?? [])
    .filter((advisory) => isUnread(advisory, records))
    .map((advisory) => advisory.updated);
}

/** The notification omits the advisory's text, because a lock screen may display it. */
async function showAdvisoryNotification(unreadCount) {
  navigator.setAppBadge?.(unreadCount);
  if (self.Notification?.permission !== "granted") {
    return;
  }
  setLanguage(await getSetting("language"));
  await self.registration.showNotification(t("New advice"), {
    tag: "advice",
    icon: "/app/icon-192.png",
  });
}
