// Cookies, which are the only storage that the app shares with the server-rendered pages, and the
// only storage that iOS copies from Safari to a new Home Screen app. Not available in workers.

const DAY_SECONDS = 86_400;

/** The cookies that the app uses. The service reads and writes `ACCOUNT` and `LANGUAGE` too. */
export const Cookie = Object.freeze({
  ACCOUNT: { name: "leafscout_account", path: "/", maxAgeDays: 400 },
  LANGUAGE: { name: "django_language", path: "/", maxAgeDays: 400 },
  INVITATION: { name: "leafscout_invitation", path: "/app/", maxAgeDays: 1 },
});

/** Return the value of a member of `Cookie`, or undefined if it is not set. */
export function readCookie({ name }) {
  const pairs = document.cookie.split("; ").map((pair) => pair.split("="));
  return Object.fromEntries(pairs)[name];
}

/** Set a member of `Cookie` to `value`, which must be URL-safe. */
export function writeCookie({ name, path, maxAgeDays }, value) {
  const attributes = [`Path=${path}`, `Max-Age=${maxAgeDays * DAY_SECONDS}`, "SameSite=Lax"];
  if (location.protocol === "https:") {
    attributes.push("Secure");
  }
  document.cookie = [`${name}=${value}`, ...attributes].join("; ");
}

/** Delete a member of `Cookie`. */
export function deleteCookie(cookie) {
  writeCookie({ ...cookie, maxAgeDays: 0 }, "");
}
