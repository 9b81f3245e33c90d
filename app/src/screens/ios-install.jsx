// On iOS, an invitation is redeemed in the Home Screen app and not in the browser. The two have
// separate storage, and only the Home Screen app is exempt from deletion after seven days without
// a visit: https://webkit.org/tracking-prevention/

import { mdiCheck, mdiContentCopy, mdiExportVariant, mdiPlusBoxOutline, mdiSprout } from "@mdi/js";
import { useEffect, useState } from "preact/hooks";
import { JOIN_ATTEMPTED_KEY } from "../browser-support.js";
import { Button, Notice } from "../components/controls.jsx";
import { t } from "../i18n.js";
import { Cookie, writeCookie } from "../storage/cookies.js";

/** The steps that install the app, and pass the invitation `code` to it. */
export function IosInstallSteps({ code, onSkip }) {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    writeCookie(Cookie.INVITATION, code);
    localStorage.setItem(JOIN_ATTEMPTED_KEY, "yes"); // so that the used link shows these steps
  }, [code]);

  async function copyInvitation() {
    await navigator.clipboard.writeText(`${location.origin}/join/${code}`);
    setCopied(true);
  }

  return (
    <>
      <h2>{t("Put the app on this phone")}</h2>
      <Notice icon={mdiExportVariant}>1. {t("Tap Share in Safari.")}</Notice>
      <Notice icon={mdiPlusBoxOutline}>2. {t("Tap Add to Home Screen.")}</Notice>
      <Notice icon={mdiSprout}>3. {t("Open leafscout from the Home Screen.")}</Notice>
      <p>{t("If it asks for your invitation, scan it again or paste it.")}</p>
      <Button
        icon={isCopied ? mdiCheck : mdiContentCopy}
        onClick={() => copyInvitation().catch(console.warn)}
      >
        {t("Copy the invitation")}
      </Button>
      <button type="button" onClick={onSkip}>
        {t("Stay in the browser")}
      </button>
    </>
  );
}
