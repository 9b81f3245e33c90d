// Settings: the language, the status of the graphs, and switching accounts.

import { mdiAccountSwitch, mdiLogout, mdiTranslate } from "@mdi/js";
import { Button, Choice, Icon, Notice } from "../components/controls.jsx";
import { Screen } from "../components/layout.jsx";
import { DownloadNotice } from "../components/notices.jsx";
import { getLanguage, LANGUAGES, t } from "../i18n.js";
import { awaitWrite, navigateTo, state } from "../state.js";
import { Cookie, writeCookie } from "../storage/cookies.js";
import { setSetting } from "../storage/device-database.js";
import { signOut } from "../sync/authentication.js";
import { syncNow } from "../sync/scheduler.js";

async function confirmSignOut() {
  const unsentCount = state.value.outbox.length;
  const question = t("You will need a new invitation to come back. Sign out?");
  const warning = t(
    "Not sent yet: %1. Only this phone can send them. Let it find a signal before you join on another phone.",
    unsentCount,
  );
  if (!confirm(unsentCount > 0 ? `${warning}\n\n${question}` : question)) {
    return;
  }
  const isSaved = await awaitWrite(signOut());
  if (isSaved) {
    navigateTo("");
  }
  syncNow();
}

/** The screen at `#settings`. */
export function SettingsScreen() {
  return (
    <Screen title={t("Settings")} backPath="">
      <LanguageSelector />
      <h2>{t("Photo check")}</h2>
      <GraphsNotice />
      <DownloadNotice />
      <h2>{state.value.account.person.name}</h2>
      <a class="button" href="#join">
        <Icon path={mdiAccountSwitch} />
        {t("Use another invitation")}
      </a>
      <Button class="danger" icon={mdiLogout} onClick={confirmSignOut}>
        {t("Sign out")}
      </Button>
      <a class="secondary-link" href="/app/licences.txt">
        {t("Software licences")}
      </a>
    </Screen>
  );
}

function GraphsNotice() {
  const { graphs } = state.value;
  if (graphs?.tagger) {
    return (
      <Notice variant="success">
        {t("Ready, even with no signal. Version %1.", graphs.tagger.version)}
      </Notice>
    );
  }
  if (graphs?.severity) {
    return (
      <Notice>
        {t(
          "It measures the affected area, even with no signal. Names of diseases will come later.",
        )}
      </Notice>
    );
  }
  if (graphs) {
    return <Notice>{t("It finds blurred and dark photos. Suggestions will come later.")}</Notice>;
  }
  return <Notice>{t("Not downloaded yet. You can still send reports.")}</Notice>;
}

function selectLanguage(code) {
  writeCookie(Cookie.LANGUAGE, code);
  awaitWrite(setSetting("language", code));
}

/** Radio buttons for the language, with a notice if its translation is not reviewed. */
export const LanguageSelector = () => (
  <fieldset class="stack">
    <legend>{t("Language")}</legend>
    <div class="columns">
      {Object.entries(LANGUAGES).map(([code, { name }]) => (
        <Choice
          name="language"
          checked={code === getLanguage()}
          onChange={() => selectLanguage(code)}
        >
          <span lang={code}>{name}</span>
        </Choice>
      ))}
    </div>
    {!LANGUAGES[getLanguage()].reviewed && (
      <Notice icon={mdiTranslate}>
        {t("Translated by a computer. No speaker has checked it yet.")}
      </Notice>
    )}
  </fieldset>
);
