// The UI state. It reloads from IndexedDB whenever any tab or worker writes to it.

import { batch, computed, signal } from "@preact/signals";
import Dexie from "dexie";
import { setLanguage, t } from "./i18n.js";
import { getAccountDatabase, isUnread, readRecords } from "./storage/account-database.js";
import {
  deviceDatabase,
  getCurrentAccount,
  getSetting,
  isQuotaError,
} from "./storage/device-database.js";
import { removeStaleFields } from "./storage/drafts.js";
import { reconcileAccountCookie } from "./sync/authentication.js";
import { matchesCurrentRuntime } from "./sync/graphs.js";

const BLOB_TABLE_PATTERN = /\/(parts|pictures)\//;

/** One snapshot of all stored data, so that no screen mixes two accounts. Null until loaded. */
export const state = signal(null);
/** The segments of the URL fragment: `[screenName, parameter]`. */
export const route = signal(parseRoute());
/** The translated error from the user's last action, or "". */
export const errorMessage = signal("");
/** The current account's unread advisories. */
export const unreadAdvisories = computed(() => {
  const records = state.value?.records;
  return records?.advisories.filter((advisory) => isUnread(advisory, records)) ?? [];
});

let refreshQueue = Promise.resolve();

function parseRoute() {
  return location.hash.slice(1).split("/");
}

function updateRoute() {
  errorMessage.value = "";
  route.value = parseRoute();
}

/** Resolve to `{ itemCount, signedOut }` for each other account that has unsent items. */
async function listOtherOutboxes(currentAccount) {
  const accounts = await deviceDatabase.accounts.toArray();
  const outboxes = await Promise.all(
    accounts
      .filter(({ account }) => account !== currentAccount?.account)
      .map(async (account) => ({
        // The database may be deleted meanwhile, once it is empty.
        itemCount: await getAccountDatabase(account)
          .outbox.count()
          .catch(() => 0),
        signedOut: account.signedOut,
      })),
  );
  return outboxes.filter(({ itemCount }) => itemCount > 0);
}

async function loadSnapshot() {
  await reconcileAccountCookie();
  const [account, language, graphs] = await Promise.all([
    getCurrentAccount(),
    getSetting("language"),
    getSetting("graphs"),
  ]);
  const deviceState = {
    account,
    language,
    otherOutboxes: await listOtherOutboxes(account),
    graphs: matchesCurrentRuntime(graphs) ? graphs : undefined,
  };
  if (!account) {
    return deviceState;
  }
  const database = getAccountDatabase(account);
  const tables = [database.records, database.outbox, database.drafts];
  const [records, outbox, drafts] = await database.transaction("r", tables, () =>
    Promise.all([readRecords(database), database.outbox.toArray(), database.drafts.toArray()]),
  );
  return {
    ...deviceState,
    database,
    records,
    outbox,
    drafts: drafts.map(removeStaleFields),
    isLastItemSent: await getSetting("acknowledged"),
  };
}

/** Reload `state`, then call `onLoaded`. Reloads are serialized, so none publishes stale data. */
function refreshState(onLoaded) {
  function publishSnapshot(snapshot) {
    batch(() => {
      setLanguage(snapshot.language);
      state.value = snapshot;
      onLoaded?.();
    });
  }

  refreshQueue = refreshQueue
    .then(() => Dexie.ignoreTransaction(loadSnapshot))
    .then(publishSnapshot)
    .catch((error) => {
      console.error(error);
      state.value ??= { loadFailed: true };
    });
}

/** Load `state`, call `onFirstLoad`, and keep `state` and `route` up to date. */
export function watchState(onFirstLoad) {
  addEventListener("hashchange", updateRoute);
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) {
      refreshState();
    }
  });
  addEventListener("pageshow", () => refreshState()); // restored from the back/forward cache
  Dexie.on("storagemutated", (changedRanges) => {
    if (Object.keys(changedRanges).some((key) => !BLOB_TABLE_PATTERN.test(key))) {
      refreshState();
    }
  });
  refreshState(onFirstLoad);
}

/** Reload `state` and then open the route `path`, so that its screen never shows stale data. */
export function navigateTo(path) {
  refreshState(() => {
    location.replace(`#${path}`);
    updateRoute();
  });
}

/** Merge `changes` into the current account's row. */
export function updateCurrentAccount(changes) {
  return deviceDatabase.accounts.update(state.value.account.account, changes);
}

/** Await the promise `write` and return whether it succeeded. A failure sets `errorMessage`. */
export async function awaitWrite(write) {
  try {
    await write;
    return true;
  } catch (error) {
    console.warn(error);
    errorMessage.value = isQuotaError(error)
      ? t("Not saved: the phone is full. Delete some videos or apps, then try again.")
      : t("Not saved. Close the app, open it again and retry.");
    return false;
  }
}
