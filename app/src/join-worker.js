// The service worker of /join/. It opens the app when an invitation's page cannot be loaded.
// The network comes first, because only the service knows whether an invitation is a farmer's.

import { SECOND_MS, sleep } from "./time.js";

const TIMEOUT_MS = 8 * SECOND_MS;
const MIN_SERVER_ERROR_STATUS = 500;

self.addEventListener("install", () => self.skipWaiting());
self.addEventListener("fetch", (event) => {
  const { mode, method, url } = event.request;
  const { pathname, searchParams } = new URL(url);
  const [, code] = pathname.match(/^\/join\/([\w-]+)$/) ?? [];
  if (code && !searchParams.has("pages") && mode === "navigate" && method === "GET") {
    event.respondWith(fetchInvitationPage(event.request, code));
  }
});

async function fetchInvitationPage(request, code) {
  const response = await Promise.race([fetch(request), sleep(TIMEOUT_MS)]).catch(() => undefined);
  const isLoaded = response && response.status < MIN_SERVER_ERROR_STATUS;
  return isLoaded ? response : Response.redirect(`/app/#join/${code}`);
}
