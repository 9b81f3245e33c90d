// The list of advisories, and the conversation about one.

import { mdiBellRing, mdiMessageText, mdiSend } from "@mdi/js";
import { useEffect, useState } from "preact/hooks";
import { Button, EmptyState, Field, SpeechButton } from "../components/controls.jsx";
import { Screen } from "../components/layout.jsx";
import { StaleDataNotice } from "../components/notices.jsx";
import { OutboxRow } from "../components/outbox-row.jsx";
import { AdvisoryRow, PaginatedList, ReportRow } from "../components/rows.jsx";
import { formatDate, t } from "../i18n.js";
import { notificationPermission, requestNotificationPermission } from "../pwa.js";
import { findDraft, getPlotName } from "../selectors.js";
import { awaitWrite, state } from "../state.js";
import { getLastExpertTimestamp, isUnread, markAdvisoryRead } from "../storage/account-database.js";
import { enqueueItem, getDraftKind, updateDraft } from "../storage/drafts.js";
import { requestOutboxSync, syncNow } from "../sync/scheduler.js";

/** The screen at `#advice`. */
export function AdvisoryListScreen() {
  const advisories = state.value.records?.advisories ?? [];
  return (
    <Screen title={t("Advice")}>
      <StaleDataNotice />
      <PaginatedList>
        {advisories.map((advisory) => (
          <AdvisoryRow key={advisory.id} advisory={advisory} />
        ))}
      </PaginatedList>
      {!advisories.length && <EmptyState icon={mdiMessageText}>{t("No advice yet.")}</EmptyState>}
      {notificationPermission.value === "default" && (
        <Button icon={mdiBellRing} onClick={requestNotificationPermission}>
          {t("Tell me when advice comes")}
        </Button>
      )}
    </Screen>
  );
}

/** The screen at `#advice/<ID>`. It marks the advisory as read while the page is visible. */
export function ConversationScreen({ record: advisory }) {
  const { database, records, outbox } = state.value;
  const report = records.reports.find(({ id }) => id === advisory.report_id);
  const unsentReplies = outbox.filter(
    (item) => item.type === "reply" && item.subject === advisory.id,
  );
  const lastExpertTimestamp = getLastExpertTimestamp(advisory);
  useEffect(() => {
    function markReadIfVisible() {
      if (!document.hidden && isUnread(advisory, state.value.records)) {
        markAdvisoryRead(database, advisory).then(syncNow);
      }
    }
    markReadIfVisible();
    document.addEventListener("visibilitychange", markReadIfVisible);
    return () => document.removeEventListener("visibilitychange", markReadIfVisible);
    // eslint-disable-next-line react-hooks/exhaustive-deps -- state reloads create new objects
  }, [lastExpertTimestamp]);
  return (
    <Screen title={getPlotName(advisory.plot_id) ?? t("Advice")} backPath="advice">
      {report && <ReportRow report={report} />}
      <div class="stack" role="log">
        {[advisory, ...advisory.replies].map((message) => (
          <Message {...message} />
        ))}
        {unsentReplies.map((item) => (
          <OutboxRow key={item.id} item={item} />
        ))}
      </div>
      <ReplyForm advisory={advisory} />
    </Screen>
  );
}

function Message({ author, sent, text }) {
  const isOutgoing = author.role === "farmer";
  return (
    <article class={isOutgoing ? "bubble outgoing" : "bubble"}>
      <small>
        {author.name} · {formatDate(sent)}
      </small>
      <p class="multiline">{text}</p>
      {!isOutgoing && <SpeechButton text={text} />}
    </article>
  );
}

/** Quick replies only fill in the text area, so that an accidental tap sends nothing. */
function ReplyForm({ advisory }) {
  const draftKind = getDraftKind({ type: "reply", subject: advisory.id });
  const draft = findDraft(draftKind);
  // The stored draft lags behind typing, so it is displayed only while nothing has been typed.
  const [typedText, setTypedText] = useState(null);
  const text = typedText ?? draft?.fields.text ?? "";
  const draftKey = draft?.key;
  useEffect(() => {
    // A new draft under an emptied field is an outbox item that the user chose to change.
    setTypedText((currentText) => currentText || null);
  }, [draftKey]);
  const quickReplies = [
    t("Thank you"),
    t("I have done it"),
    t("I do not understand"),
    t("Please call me"),
  ];

  function saveText(newText) {
    setTypedText(newText);
    awaitWrite(
      updateDraft(state.value.database, draftKind, (editedDraft) => {
        editedDraft.fields.text = newText;
      }),
    );
  }

  function appendText(quickReply) {
    saveText(text.trim() ? `${text} ${quickReply}` : quickReply);
  }

  async function submitReply(event) {
    event.preventDefault();
    setTypedText("");
    const fields = { text: text.trim() };
    const isSaved = await awaitWrite(
      enqueueItem(state.value.database, "reply", advisory.id, fields),
    );
    if (isSaved) {
      requestOutboxSync();
    } else {
      setTypedText(text);
    }
  }

  return (
    <form onSubmit={submitReply}>
      <div class="columns">
        {quickReplies.map((quickReply) => (
          <button type="button" class="option" onClick={() => appendText(quickReply)}>
            {quickReply}
          </button>
        ))}
      </div>
      <Field
        as="textarea"
        label={t("Your reply")}
        rows={2}
        value={text}
        onInput={(event) => saveText(event.target.value)}
      />
      <Button class="primary" type="submit" icon={mdiSend} disabled={!text.trim()}>
        {t("Send")}
      </Button>
    </form>
  );
}
