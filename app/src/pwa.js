// Platform integration: the service worker, updates, installation, storage and notifications.

import { effect, signal } from "@preact/signals";
import { route, unreadAdvisories } from "./state.js";
import { HOUR_MS } from "./time.js";

const BACKGROUND_CHECK_INTERVAL_MS = 6 * HOUR_MS;

/** The pending `beforeinstallprompt` event, or null. */
export const installPrompt = signal(null);
/** The value of `Notification.permission`; undefined without the Notifications API. */
export const notificationPermission = signal(self.Notification?.permission);
const waitingWorker = signal(null);

/** Register the service worker, and set up installation, updates and the icon's badge. */
export async function initializePwa() {
  addEventListener("beforeinstallprompt", (event) => {
    event.preventDefault();
    installPrompt.value = event;
  });
  addEventListener("appinstalled", requestBackgroundCapabilities);
  effect(() => {
    navigator.setAppBadge?.(unreadAdvisories.value.length).catch(() => {});
  });
  watchUpdates(await navigator.serviceWorker.register("/app/service-worker.js"));
  requestBackgroundCapabilities();
  await navigator.serviceWorker.register("/app/join-worker.js", { scope: "/join/" });
}

/** Activate a new version only on the home screen, where a reload interrupts nothing. */
function watchUpdates(registration) {
  const container = navigator.serviceWorker;
  let hadController = Boolean(container.controller);
  container.addEventListener("controllerchange", () => {
    if (hadController) {
      location.reload();
    }
    hadController = true;
  });

  function checkWaitingWorker() {
    waitingWorker.value = container.controller && registration.waiting;
  }

  function watchInstallingWorker() {
    registration.installing?.addEventListener("statechange", checkWaitingWorker);
  }

  registration.addEventListener("updatefound", watchInstallingWorker);
  watchInstallingWorker();
  checkWaitingWorker();
  effect(() => {
    const [screenName] = route.value;
    if (!screenName) {
      waitingWorker.value?.postMessage("take over");
    }
  });
  setInterval(() => registration.update().catch(() => {}), BACKGROUND_CHECK_INTERVAL_MS);
}

/** Request persistent storage and periodic background sync. Only installed apps get the latter. */
export async function requestBackgroundCapabilities() {
  navigator.storage.persist();
  const registration = await navigator.serviceWorker.ready;
  const options = { minInterval: BACKGROUND_CHECK_INTERVAL_MS };
  await registration.periodicSync?.register("advice", options).catch(() => {});
}

/** Show the browser's installation dialog. `installPrompt` must be set. */
export function showInstallPrompt() {
  installPrompt.value.prompt();
  installPrompt.value = null;
}

/** Ask for permission to show notifications, and update `notificationPermission`. */
export async function requestNotificationPermission() {
  notificationPermission.value = await Notification.requestPermission();
  requestBackgroundCapabilities();
}
