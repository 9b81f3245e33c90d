// Feature detection.

/** The `localStorage` key that is set once this browser has attempted to join. */
export const JOIN_ATTEMPTED_KEY = "leafscout-app";

/** Return whether the required APIs exist. Service workers and locks need HTTPS or localhost. */
export function isBrowserSupported() {
  return (
    "serviceWorker" in navigator &&
    "locks" in navigator &&
    "OffscreenCanvas" in self &&
    "WeakRef" in self
  );
}

/** Return whether this is a browser on iOS or iPadOS, as opposed to a Home Screen app. */
export function isIosBrowser() {
  return navigator.standalone === false && navigator.maxTouchPoints > 0;
}
