// The outbox, followed by the sent reports.

import { mdiClockOutline, mdiSend, mdiSync } from "@mdi/js";
import { Button, EmptyState, Notice } from "../components/controls.jsx";
import { Screen } from "../components/layout.jsx";
import { SignedOutNotice } from "../components/notices.jsx";
import { OutboxRow } from "../components/outbox-row.jsx";
import { PaginatedList, ReportRow } from "../components/rows.jsx";
import { describeError } from "../error-messages.js";
import { t } from "../i18n.js";
import { route, state } from "../state.js";
import { connectionStatus, requestOutboxSync, serviceError } from "../sync/scheduler.js";

/** The screen at `#reports`. At `#reports/saved`, it also confirms that the outbox was sent. */
export function ReportListScreen() {
  const { outbox, records, account, isLastItemSent } = state.value;
  const sentReports = records?.reports ?? [];
  const hasPendingItems = outbox.some((item) => !item.refusal);
  const isAfterSubmission = Boolean(route.value[1]);
  return (
    <Screen title={t("Reports")}>
      <div class="stack" role="status">
        <SignedOutNotice />
        {hasPendingItems && !account.signedOut && (
          <Notice variant="warning" icon={mdiClockOutline}>
            {serviceError.value
              ? describeError(serviceError.value)
              : t("Saved on this phone. It will be sent when there is a signal.")}
          </Notice>
        )}
        {!outbox.length && isAfterSubmission && isLastItemSent && (
          <Notice variant="success">{t("Sent. The cooperative has it.")}</Notice>
        )}
      </div>
      {outbox.length > 0 && <h2>{t("Not sent yet: %1", outbox.length)}</h2>}
      <PaginatedList>
        {[...outbox].reverse().map((item) => (
          <OutboxRow key={item.id} item={item} />
        ))}
      </PaginatedList>
      {hasPendingItems && (
        <Button icon={mdiSync} onClick={requestOutboxSync}>
          {connectionStatus.value === "syncing" ? t("Sending…") : t("Send now")}
        </Button>
      )}
      {sentReports.length > 0 && <h2>{t("Sent")}</h2>}
      <PaginatedList>
        {sentReports.map((report) => (
          <ReportRow key={report.id} report={report} />
        ))}
      </PaginatedList>
      {!sentReports.length && !outbox.length && (
        <EmptyState icon={mdiSend}>{t("No reports yet.")}</EmptyState>
      )}
    </Screen>
  );
}
