// Lists, and the rows of reports and advisories.

import { mdiAccountCheck, mdiBellRing, mdiCheckAll, mdiMessageText } from "@mdi/js";
import { useState } from "preact/hooks";
import { formatPercent, t } from "../i18n.js";
import { findInputEntry, formatPlotAndDate, getReportTitle } from "../selectors.js";
import { state } from "../state.js";
import { isUnread } from "../storage/account-database.js";
import { Chip, Icon } from "./controls.jsx";
import { CachedImage, ReportKindImage } from "./images.jsx";

const PAGE_SIZE = 20;

/** A list row with a `thumbnail` element and a `title`. With `href`, it is a link. */
export function Row({ href, thumbnail, title, children }) {
  const Tag = href ? "a" : "div";
  return (
    <Tag class="row" href={href}>
      <div class="thumbnail">{thumbnail}</div>
      <div>
        <b>{title}</b>
        {children}
      </div>
    </Tag>
  );
}

/** Shows whether the diagnosis of `report` is confirmed or only suggested. */
export function ConfirmationChip({ report }) {
  if (report.confirmed) {
    return (
      <Chip variant="success" icon={mdiAccountCheck}>
        {t("Confirmed by an expert")}
      </Chip>
    );
  }
  return report.problem ? <Chip variant="warning">{t("Only a suggestion")}</Chip> : null;
}

/** A row that links to a sent `report`. */
export function ReportRow({ report }) {
  const [photo] = report.photos;
  const illustration = <ReportKindImage kind={report.kind} />;
  const thumbnail = photo ? (
    <CachedImage photo={photo} variants={["thumbnail", "preview"]} fallback={illustration} />
  ) : (
    illustration
  );
  return (
    <Row href={`#report/${report.id}`} thumbnail={thumbnail} title={getReportTitle(report)}>
      <p>{formatPlotAndDate(report.plot_id, findInputEntry(report)?.date ?? report.taken)}</p>
      {report.severity_percent !== null && (
        <p>{t("Affected: %1", formatPercent(report.severity_percent))}</p>
      )}
      <div class="chips">
        {report.state === "answered" ? (
          <Chip variant="success" icon={mdiMessageText}>
            {t("Answered")}
          </Chip>
        ) : (
          <Chip variant="success" icon={mdiCheckAll}>
            {t("Sent")}
          </Chip>
        )}
        {report.closed && <Chip>{t("Closed without advice")}</Chip>}
        <ConfirmationChip report={report} />
      </div>
    </Row>
  );
}

/** A row that shows the last message of `advisory` and links to its conversation. */
export function AdvisoryRow({ advisory }) {
  const lastMessage = [advisory, ...advisory.replies].pop();
  return (
    <Row
      href={`#advice/${advisory.id}`}
      thumbnail={<Icon path={mdiMessageText} />}
      title={advisory.author.name}
    >
      {isUnread(advisory, state.value.records) && (
        <Chip variant="unread" icon={mdiBellRing}>
          {t("New advice")}
        </Chip>
      )}
      <p class="truncated">{lastMessage.text}</p>
      <p>{formatPlotAndDate(advisory.plot_id, lastMessage.sent)}</p>
    </Row>
  );
}

/** Renders an array of keyed rows, `PAGE_SIZE` at a time, to stay fast on low-end phones. */
export function PaginatedList({ children: rows }) {
  const [visibleCount, setVisibleCount] = useState(PAGE_SIZE);
  return (
    <>
      <ul>
        {rows.slice(0, visibleCount).map((row) => (
          <li key={row.key}>{row}</li>
        ))}
      </ul>
      {rows.length > visibleCount && (
        <button onClick={() => setVisibleCount(visibleCount + PAGE_SIZE)}>{t("Show more")}</button>
      )}
    </>
  );
}
