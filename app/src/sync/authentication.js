// Exchanging an invitation code for a token, and signing out.

import { JOIN_ATTEMPTED_KEY } from "../browser-support.js";
import { Cookie, deleteCookie, readCookie, writeCookie } from "../storage/cookies.js";
import { deviceDatabase, generateKey, getSetting, setSetting } from "../storage/device-database.js";
import { requestJson } from "./api.js";

const NO_ACCOUNT = "none";

/** Return the code of the invitation URL in `text`, or undefined if it is not for this host. */
export function parseInvitationCode(text) {
  const [, host, code] = text.match(/https?:\/\/([^/\s]+)\/join\/([\w-]+)/) ?? [];
  return host === location.host ? code : undefined;
}

/**
 * Exchange the invitation `code` for a token, and make its account the current one.
 * The idempotency key is stored first, so that the request can be repeated after a lost response.
 */
export async function redeemInvitation(code) {
  const { accounts, joinings, settings } = deviceDatabase;
  localStorage.setItem(JOIN_ATTEMPTED_KEY, "yes");
  const { key } = await deviceDatabase.transaction("rw", joinings, async () => {
    if (!(await joinings.get(code))) {
      await joinings.add({ code, key: generateKey() });
    }
    return joinings.get(code);
  });
  const { json: credentials } = await requestJson(
    "/api/join",
    { json: { code, key } },
    (body) => body.token && body.account,
  );
  deleteCookie(Cookie.INVITATION);
  publishAccount(credentials.account);
  await deviceDatabase.transaction("rw", accounts, settings, joinings, async () => {
    const existingAccount = await accounts.get(credentials.account);
    await accounts.put({ ...existingAccount, ...credentials, code, signedOut: false });
    await setSetting("account", credentials.account);
    // With the key, the used link would sign in the phone's next user.
    await joinings.delete(code);
  });
}

/** Sign out of the app and the pages. Later synchronizations send the outbox, then delete it. */
export function signOut() {
  publishAccount(NO_ACCOUNT);
  return deviceDatabase.settings.delete("account");
}

/** End the session of any farmer but `accountId` on the server-rendered pages. */
function publishAccount(accountId) {
  writeCookie(Cookie.ACCOUNT, accountId);
  // The service compares the cookie at each request. Make one before Safari expires the cookie.
  fetch("/api/me", { credentials: "same-origin" }).catch(() => {});
}

/** Unset the current account if a farmer has since joined or signed out on the pages. */
export async function reconcileAccountCookie() {
  const { settings } = deviceDatabase;
  const accountId = await getSetting("account");
  const cookieValue = readCookie(Cookie.ACCOUNT);
  if (!accountId || cookieValue === accountId) {
    return;
  }
  if (cookieValue) {
    // Another tab may have joined since the setting was read.
    await settings
      .where(":id")
      .equals("account")
      .and((value) => value === accountId)
      .delete();
  } else {
    publishAccount(accountId);
  }
}
