// One synchronization of every account on this phone. Web Locks exclude other tabs and the service
// worker, including those of the previous version, so the lock names must not change.

import { deleteAccountDatabase, getAccountDatabase } from "../storage/account-database.js";
import { deviceDatabase, generateKey, getSetting, setSetting } from "../storage/device-database.js";
import { hasContent } from "../storage/drafts.js";
import { HttpStatus, isAuthenticationError, requestJson, sendRequest } from "./api.js";
import { flushOutbox, selectPendingItems } from "./outbox.js";
import { fetchRecords, prefetchImages } from "./records.js";

/**
 * Send every account's outbox, and fetch the current account's records.
 *
 * @returns {Promise<Error | undefined>} The current account's error.
 */
export function syncAccounts() {
  return navigator.locks.request("exchange", async () => {
    let currentAccountError;
    for (const account of await deviceDatabase.accounts.toArray()) {
      const isCurrent = account.account === (await getSetting("account"));
      const syncAccount = isCurrent ? syncCurrentAccount : drainInactiveAccount;
      const error = await syncAccount(account).catch((thrownError) => thrownError);
      const signedOut = Boolean(error && isAuthenticationError(error));
      if (signedOut || !error) {
        await setSignedOut(account, signedOut);
        await reportStrandedItems(account, signedOut).catch(console.warn);
      }
      if (isCurrent) {
        currentAccountError = error;
      } else {
        await deleteAccountIfEmpty(account);
      }
    }
    return currentAccountError;
  });
}

/** Resolve to whether a retry could send an item of any account. */
export async function hasPendingItems() {
  const accounts = await deviceDatabase.accounts.filter((account) => !account.signedOut).toArray();
  const itemCounts = await Promise.all(
    accounts.map((account) => selectPendingItems(getAccountDatabase(account)).count()),
  );
  return itemCounts.some(Boolean);
}

/** Prefetch the images of `account`, under a separate lock so that they delay no report. */
export function syncImages(account) {
  return navigator.locks.request("pictures", { ifAvailable: true }, async (lock) => {
    if (lock) {
      await prefetchImages(getAccountDatabase(account), account.token);
    }
  });
}

async function sendOutbox(account) {
  if (account.signedOut) {
    // Throws while the token is rejected, which saves uploading photos in vain.
    await requestJson("/api/me", { token: account.token }, (body) => body.id);
  }
  return flushOutbox(getAccountDatabase(account), account.token);
}

async function syncCurrentAccount(account) {
  const error = await sendOutbox(account);
  await fetchRecords(getAccountDatabase(account), account.token);
  return error;
}

/** Evict a previous user's records, and send their outbox with their token. */
async function drainInactiveAccount(account) {
  const database = getAccountDatabase(account);
  await Promise.all([database.records.clear(), database.pictures.clear()]);
  return sendOutbox(account);
}

/** Tell the service of a change in the number of items that a revoked token cannot send. */
async function reportStrandedItems(account, signedOut) {
  const count = signedOut ? await getAccountDatabase(account).outbox.count() : 0;
  if (count === (account.strandedCount ?? 0)) {
    return;
  }
  const device = (await getSetting("device")) ?? generateKey();
  await setSetting("device", device);
  const { response } = await sendRequest("/api/outbox", {
    token: account.token,
    json: { device, count },
  });
  if (response.status === HttpStatus.NO_CONTENT) {
    await deviceDatabase.accounts.update(account.account, { strandedCount: count });
  }
}

async function deleteAccountIfEmpty(account) {
  const database = getAccountDatabase(account);
  const itemCount = await database.outbox.count();
  const draftCount = await database.drafts.filter(hasContent).count();
  if (itemCount === 0 && draftCount === 0) {
    const deletedCount = await selectAccountRow(account).delete();
    if (deletedCount > 0) {
      await deleteAccountDatabase(account);
    }
  }
}

/** Select the account's row, unless the user has joined again and has a new token. */
function selectAccountRow({ account, token }) {
  return deviceDatabase.accounts.where({ account }).and((row) => row.token === token);
}

async function setSignedOut(account, signedOut) {
  if (account.signedOut !== signedOut) {
    await selectAccountRow(account).modify({ signedOut });
  }
}
