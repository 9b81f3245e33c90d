// The home screen: status notices, and a link for each report kind.

import {
  mdiBellRing,
  mdiCellphoneArrowDown,
  mdiClockOutline,
  mdiLandFields,
  mdiPencil,
  mdiSync,
} from "@mdi/js";
import { Button, Chip, EmptyState, Notice } from "../components/controls.jsx";
import { Screen } from "../components/layout.jsx";
import {
  DownloadNotice,
  EvictionNotice,
  SignedOutNotice,
  StrandedItemNotices,
} from "../components/notices.jsx";
import { getReportKinds } from "../components/report-kinds.js";
import { t } from "../i18n.js";
import { installPrompt, showInstallPrompt } from "../pwa.js";
import { state, unreadAdvisories } from "../state.js";
import { hasContent } from "../storage/drafts.js";
import { connectionStatus } from "../sync/scheduler.js";

/** The default screen. */
export function HomeScreen() {
  const { account, records, outbox } = state.value;
  const advisories = unreadAdvisories.value;
  const hasRejectedItem = outbox.some((item) => item.refusal);
  return (
    <Screen title={(records ?? account).person.name}>
      <div class="stack" role="status">
        <SignedOutNotice />
        {advisories.length > 0 && (
          <Notice
            variant="unread"
            icon={mdiBellRing}
            href={advisories.length > 1 ? "#advice" : `#advice/${advisories[0].id}`}
          >
            {t("New advice")}
          </Notice>
        )}
        {outbox.length > 0 && (
          <Notice
            variant={hasRejectedItem ? "error" : "warning"}
            icon={hasRejectedItem ? undefined : mdiClockOutline}
            href="#reports"
          >
            {t("Not sent yet: %1", outbox.length)}
          </Notice>
        )}
        <StrandedItemNotices />
      </div>
      {records?.plots.length ? <ReportKindLinks /> : <NoPlotsMessage />}
      {installPrompt.value && (
        <Button icon={mdiCellphoneArrowDown} onClick={showInstallPrompt}>
          {t("Put the app on this phone")}
        </Button>
      )}
      <EvictionNotice />
      <DownloadNotice />
    </Screen>
  );
}

function ReportKindLinks() {
  const unfinishedKinds = state.value.drafts.filter(hasContent).map((draft) => draft.kind);
  return Object.entries(getReportKinds()).map(([kind, { imageUrl, label }]) => (
    <a class={`report-kind ${kind}`} href={`#new/${kind}`}>
      <img src={imageUrl} alt="" />
      <div>
        {label}
        {unfinishedKinds.includes(kind) && (
          <Chip variant="warning" icon={mdiPencil}>
            {t("Not finished")}
          </Chip>
        )}
      </div>
    </a>
  ));
}

/** Explains an empty plot list: the account has none, or the records are not fetched yet. */
export function NoPlotsMessage() {
  if (state.value.records) {
    return (
      <EmptyState icon={mdiLandFields}>
        {t("You have no plot yet. Ask your cooperative to add one.")}
      </EmptyState>
    );
  }
  if (state.value.account.signedOut) {
    return null;
  }
  const isOffline = connectionStatus.value === "offline";
  return (
    <EmptyState icon={mdiSync}>
      {isOffline
        ? t("No connection. Try again where there is a signal.")
        : t("Fetching your plots…")}
    </EmptyState>
  );
}
