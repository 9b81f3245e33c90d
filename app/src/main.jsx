// The page's entry point.

import { effect } from "@preact/signals";
import { render } from "preact";
import { isBrowserSupported } from "./browser-support.js";
import { getReportKinds } from "./components/report-kinds.js";
import { setLanguage } from "./i18n.js";
import { initializePwa } from "./pwa.js";
import { Router, UnsupportedScreen } from "./screens/router.jsx";
import { route, state, unreadAdvisories, watchState } from "./state.js";
import { Cookie, readCookie } from "./storage/cookies.js";
import { hasContent } from "./storage/drafts.js";
import { startScheduler } from "./sync/scheduler.js";
import { MINUTE_MS } from "./time.js";

const MAX_RESUMED_DRAFT_AGE_MS = 20 * MINUTE_MS;
const VIBRATION_MS = 300;

/** Reopen a recent draft, because the system may have closed the app while the camera was open. */
function resumeRecentDraft() {
  const recentDraft = state.value.drafts?.find(
    (draft) =>
      draft.kind in getReportKinds() &&
      hasContent(draft) &&
      Date.now() - draft.touched < MAX_RESUMED_DRAFT_AGE_MS,
  );
  const [screenName] = route.value;
  if (recentDraft && !screenName) {
    location.hash = `new/${recentDraft.kind}`;
  }
}

/** Open the invitation that Safari passed to a new Home Screen app, or else a recent draft. */
function openInitialScreen() {
  const code = readCookie(Cookie.INVITATION);
  if (code && navigator.standalone && !state.value.account) {
    location.hash = `join/${code}`;
  } else {
    resumeRecentDraft();
  }
}

function vibrateOnNewAdvisory() {
  let previousCount = Infinity;
  effect(() => {
    const unreadCount = unreadAdvisories.value.length;
    if (unreadCount > previousCount && navigator.userActivation?.hasBeenActive) {
      navigator.vibrate?.(VIBRATION_MS);
    }
    if (state.value) {
      previousCount = unreadCount;
    }
  });
}

setLanguage();
const rootElement = document.getElementById("app");
if (isBrowserSupported()) {
  watchState(openInitialScreen);
  vibrateOnNewAdvisory();
  render(<Router />, rootElement);
  initializePwa().catch(console.warn);
  startScheduler();
} else {
  render(<UnsupportedScreen />, rootElement);
}
