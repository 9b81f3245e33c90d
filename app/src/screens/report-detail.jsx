// A sent report, with the service's results.

import { mdiAccountClock, mdiAccountVoice, mdiEye, mdiImageOff, mdiPencil } from "@mdi/js";
import { useState } from "preact/hooks";
import { Choice, EmptyState, Icon, Notice } from "../components/controls.jsx";
import { CachedImage } from "../components/images.jsx";
import { Screen } from "../components/layout.jsx";
import { getGrowthStages } from "../components/report-kinds.js";
import { AdvisoryRow, ConfirmationChip, PaginatedList } from "../components/rows.jsx";
import { formatDate, formatPercent, joinDetails, t } from "../i18n.js";
import {
  findInputEntry,
  formatPlotAndDate,
  getLocalClassName,
  getLocalName,
  getReportTitle,
} from "../selectors.js";
import { state } from "../state.js";
import { OverlayLegend, SeverityMeter } from "./severity.jsx";

/** The screen at `#report/<ID>`. */
export function ReportDetailScreen({ record: report }) {
  const advisories = state.value.records.advisories.filter(
    (advisory) => advisory.report_id === report.id,
  );
  const entry = findInputEntry(report);
  const summary = joinDetails([
    formatPlotAndDate(report.plot_id, report.taken),
    getLocalName(report.category),
    getGrowthStages()[report.stage]?.label,
  ]);
  return (
    <Screen title={getReportTitle(report)} backPath="reports">
      <p>{summary}</p>
      <div class="chips">
        <ConfirmationChip report={report} />
      </div>
      {report.state === "open" && (
        <Notice icon={mdiAccountClock}>{t("Wait for an expert’s answer before you treat.")}</Notice>
      )}
      {report.closed && (
        <Notice>
          {t("An expert closed this report without advice. Send a new one if it gets worse.")}
        </Notice>
      )}
      {report.severity_corrected && report.severity_percent !== null && (
        <Notice variant="success">
          {t("Affected, as an expert judged it: %1", formatPercent(report.severity_percent))}
        </Notice>
      )}
      <PaginatedList>
        {advisories.map((advisory) => (
          <AdvisoryRow key={advisory.id} advisory={advisory} />
        ))}
      </PaginatedList>
      {entry && <InputEntryDetails entry={entry} />}
      {report.kind === "input" && !entry && report.status === "done" && (
        <Notice>{t("This record is withdrawn, or is not on this phone yet.")}</Notice>
      )}
      {report.photos.map((photo, index) => (
        <PhotoFigure
          key={photo.id}
          photo={photo}
          alt={t("Photo %1", index + 1)}
          showsSeverity={!report.severity_corrected}
        />
      ))}
      {report.guess && (
        <Notice icon={mdiAccountVoice}>
          {t("You think: %1", getLocalClassName(report.guess))}
        </Notice>
      )}
      {report.note && <p class="bubble outgoing multiline">{report.note}</p>}
    </Screen>
  );
}

function InputEntryDetails({ entry }) {
  const hasUnsentCorrection = state.value.outbox.some(
    (item) => item.type === "correction" && item.subject === entry.id,
  );
  return (
    <>
      <dl>
        <dt>{t("Product")}</dt>
        <dd>{entry.product}</dd>
        <dt>{t("Amount")}</dt>
        <dd>{entry.dose}</dd>
        <dt>{t("Day applied")}</dt>
        <dd>{formatDate(entry.date)}</dd>
        <dt>{t("Applied by")}</dt>
        <dd>{entry.operator}</dd>
      </dl>
      {hasUnsentCorrection ? (
        <Notice variant="warning" href="#reports">
          {t("Your correction is not sent yet.")}
        </Notice>
      ) : (
        <a class="button" href={`#correct/${entry.id}`}>
          <Icon path={mdiPencil} />
          {t("Correct this record")}
        </a>
      )}
    </>
  );
}

function PhotoFigure({ photo, alt, showsSeverity }) {
  const [isOverlayEnabled, setOverlayEnabled] = useState(true);
  const hasOverlay = Boolean(photo.pictures.overlay);
  const showsOverlay = hasOverlay && isOverlayEnabled;
  const placeholder = (
    <EmptyState icon={mdiImageOff}>{t("This picture is not on the phone yet.")}</EmptyState>
  );
  return (
    <figure class="stack">
      <CachedImage
        photo={photo}
        variants={showsOverlay ? ["overlay"] : ["preview", "thumbnail"]}
        alt={showsOverlay ? t("The affected parts") : alt}
        fallback={placeholder}
      />
      {showsSeverity && photo.severity_percent !== null && (
        <SeverityMeter percent={photo.severity_percent} />
      )}
      {showsOverlay && <OverlayLegend />}
      {hasOverlay && (
        <Choice
          type="checkbox"
          icon={mdiEye}
          checked={isOverlayEnabled}
          onChange={() => setOverlayEnabled(!isOverlayEnabled)}
        >
          {t("The affected parts")}
        </Choice>
      )}
    </figure>
  );
}
