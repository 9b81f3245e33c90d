// The row of an unsent report, reply or correction.

import { mdiClockOutline, mdiDelete, mdiMessageReplyText, mdiPencil, mdiSync } from "@mdi/js";
import { describeError } from "../error-messages.js";
import { joinDetails, t } from "../i18n.js";
import { formatPlotAndDate, getLocalName } from "../selectors.js";
import { awaitWrite, errorMessage, navigateTo, route, state } from "../state.js";
import { getRetryKey, restoreDraft } from "../storage/drafts.js";
import { withdrawItem } from "../sync/outbox.js";
import { requestOutboxSync } from "../sync/scheduler.js";
import { Button, Chip, Icon, Notice } from "./controls.jsx";
import { BlobImage, ReportKindImage } from "./images.jsx";
import { getReportKind } from "./report-kinds.js";
import { Row } from "./rows.jsx";

/** A row for the outbox `item`, with its actions, and the reason if it was rejected. */
export function OutboxRow({ item }) {
  const { type, fields, suggestion, refusal: rejection } = item;
  const titlesByType = {
    report: getReportKind(fields.kind).label,
    reply: t("Your reply"),
    correction: t("Correction"),
  };
  const summary = joinDetails([fields.product, fields.note, fields.text]);
  return (
    <div class="stack">
      <Row thumbnail={<OutboxThumbnail item={item} />} title={titlesByType[type]}>
        <p>{formatPlotAndDate(fields.plot, item.made)}</p>
        {summary && <p class={rejection ? "multiline" : "truncated"}>{summary}</p>}
        <div class="chips">
          {!rejection && (
            <Chip variant="warning" icon={mdiClockOutline}>
              {t("Waiting")}
            </Chip>
          )}
          {suggestion && (
            <Chip variant="warning">
              {t("Only a suggestion")}: {getLocalName(suggestion.label || suggestion.category)}
            </Chip>
          )}
        </div>
      </Row>
      {rejection && (
        <Notice variant="error">
          <b>{t("Not accepted")}</b> {describeError(rejection)}
        </Notice>
      )}
      <OutboxActions item={item} />
    </div>
  );
}

function OutboxThumbnail({ item: { type, fields, photos } }) {
  if (photos?.length) {
    return <BlobImage blob={photos[0].blob} imageKey={photos[0].id} />;
  }
  if (type === "reply") {
    return <Icon path={mdiMessageReplyText} />;
  }
  return <ReportKindImage kind={fields.kind ?? "input"} />;
}

function getEditorPath({ type, subject, fields }) {
  const pathsByType = {
    report: `new/${fields.kind}`,
    reply: `advice/${subject}`,
    correction: `correct/${subject}`,
  };
  return pathsByType[type];
}

/** Return whether the record that the item's form needs is still on the phone. */
function isEditable({ type, subject }) {
  const { records } = state.value;
  if (type === "report") {
    return records?.plots.length > 0;
  }
  return records?.[type === "reply" ? "advisories" : "inputs"].some(({ id }) => id === subject);
}

function OutboxActions({ item }) {
  const { database } = state.value;
  const alreadySentMessage = t("It has already been sent.");

  async function retryItem() {
    await database.outbox.update(item.id, { refusal: null, key: getRetryKey(item) });
    requestOutboxSync();
  }

  async function deleteItem() {
    const warning = item.refusal ? "" : t("If it has already arrived, the cooperative keeps it.");
    if (!confirm(`${t("Delete this for good?")} ${warning}`)) {
      return;
    }
    const deletedCount = await withdrawItem(item, () =>
      database.outbox.where({ id: item.id }).delete(),
    );
    if (deletedCount === 0) {
      errorMessage.value = alreadySentMessage;
    }
  }

  async function editItem() {
    const result = await withdrawItem(item, () => restoreDraft(database, item.id));
    if (result === "restored") {
      const editorPath = getEditorPath(item);
      if (editorPath !== route.value.join("/")) {
        navigateTo(editorPath);
      }
    } else if (result === "sent") {
      errorMessage.value = alreadySentMessage;
    } else {
      errorMessage.value = t("First send or delete the report that is not finished.");
    }
  }

  return (
    <div class="columns">
      {isEditable(item) && (
        <Button icon={mdiPencil} onClick={() => awaitWrite(editItem())}>
          {t("Change")}
        </Button>
      )}
      {item.refusal && (
        <Button icon={mdiSync} onClick={() => awaitWrite(retryItem())}>
          {t("Try again")}
        </Button>
      )}
      <Button class="danger" icon={mdiDelete} onClick={() => awaitWrite(deleteItem())}>
        {t("Delete")}
      </Button>
    </div>
  );
}
