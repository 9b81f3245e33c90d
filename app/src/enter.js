// Runs on an invitation page, and redirects to the app if the browser supports it.
// A used invitation redirects only on a phone that has attempted to join before.

import { isBrowserSupported, JOIN_ATTEMPTED_KEY } from "./browser-support.js";

const { code, spent } = document.currentScript.dataset;
const isInvitationUnused = spent === undefined;
if (isBrowserSupported() && (isInvitationUnused || localStorage.getItem(JOIN_ATTEMPTED_KEY))) {
  location.replace(`/app/#join/${code}`);
}
