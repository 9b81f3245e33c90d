// The farmer's plots, with their earliest harvest dates and histories.

import { mdiBasket, mdiHandBackRight, mdiHistory, mdiLandFields } from "@mdi/js";
import { EmptyState, Icon, Notice } from "../components/controls.jsx";
import { Screen } from "../components/layout.jsx";
import { StaleDataNotice } from "../components/notices.jsx";
import { OutboxRow } from "../components/outbox-row.jsx";
import { getGrowthStages } from "../components/report-kinds.js";
import { AdvisoryRow, PaginatedList, ReportRow, Row } from "../components/rows.jsx";
import { formatDate, joinDetails, t } from "../i18n.js";
import { findInputEntry, getLocalName, getPlotName } from "../selectors.js";
import { state } from "../state.js";
import { getLocalDate, parseTimestamp } from "../time.js";
import { NoPlotsMessage } from "./home.jsx";

function describePlot(plot) {
  return joinDetails([getLocalName(plot.crop), getGrowthStages()[plot.stage]?.label]);
}

function listOutboxItems(plot) {
  return state.value.outbox.filter((item) => Number(item.fields.plot) === plot.id);
}

/** The screen at `#plots`. */
export function PlotListScreen() {
  const plots = state.value.records?.plots ?? [];
  return (
    <Screen title={t("Plots")}>
      <StaleDataNotice />
      {plots.map((plot) => (
        <section class="stack plot" key={plot.id}>
          <Row
            href={`#plots/${plot.id}`}
            thumbnail={<Icon path={mdiLandFields} />}
            title={getPlotName(plot.id)}
          >
            <p>{describePlot(plot)}</p>
          </Row>
          <HarvestNotice plot={plot} />
        </section>
      ))}
      {!plots.length && <NoPlotsMessage />}
    </Screen>
  );
}

const HarvestWarning = ({ title, children }) => (
  <Notice variant="error" icon={mdiHandBackRight}>
    <b>{title}</b> {children}
  </Notice>
);

/** Omits the date while the service has not processed an input that could postpone it. */
function HarvestNotice({ plot }) {
  if (!plot.harvest || listOutboxItems(plot).some((item) => item.fields.product)) {
    return (
      <HarvestWarning title={t("Do not harvest yet.")}>
        {t("Your last spray is not counted yet. Connect to get the date.")}
      </HarvestWarning>
    );
  }
  const { earliest: earliestDate, unknown: unknownProducts } = plot.harvest;
  if (unknownProducts.length) {
    return (
      <HarvestWarning title={t("Ask an expert before you harvest.")}>
        {t("The waiting time is not known for: %1", unknownProducts.join(", "))}
      </HarvestWarning>
    );
  }
  if (!earliestDate) {
    return <Notice icon={mdiBasket}>{t("No spray or fertiliser is recorded this season.")}</Notice>;
  }
  const dateMessage = t("Earliest harvest: %1", formatDate(earliestDate));
  if (earliestDate > getLocalDate()) {
    return <HarvestWarning title={t("Do not harvest yet.")}>{dateMessage}</HarvestWarning>;
  }
  return (
    <Notice variant="success" icon={mdiBasket}>
      {dateMessage}
    </Notice>
  );
}

/** Names the input that sets the harvest date, and explains an interval that the list shortened. */
function HarvestBasis({ basis }) {
  const { product, date, interval_days: intervalDays, listed_interval_days: listedDays } = basis;
  return (
    <p>
      {t("%1, applied on %2. Days to wait: %3.", product, formatDate(date), intervalDays)}{" "}
      {listedDays !== null &&
        listedDays < intervalDays &&
        t("The list now says %1. Ask an expert which is right.", listedDays)}
    </p>
  );
}

/** Return the rows of the plot's outbox items, reports and advisories, newest first. */
function buildHistoryRows(plot) {
  const { reports, advisories } = state.value.records;
  const belongsToPlot = (record) => record.plot_id === plot.id;
  const events = [
    ...listOutboxItems(plot).map((item) => ({
      timestamp: item.made,
      row: <OutboxRow key={item.key} item={item} />,
    })),
    ...reports.filter(belongsToPlot).map((report) => ({
      timestamp: findInputEntry(report)?.date ?? report.taken,
      row: <ReportRow key={`report-${report.id}`} report={report} />,
    })),
    ...advisories.filter(belongsToPlot).map((advisory) => ({
      timestamp: advisory.sent,
      row: <AdvisoryRow key={`advisory-${advisory.id}`} advisory={advisory} />,
    })),
  ];
  events.sort(
    (first, second) => parseTimestamp(second.timestamp) - parseTimestamp(first.timestamp),
  );
  return events.map((event) => event.row);
}

/** The screen at `#plots/<ID>`. */
export function PlotDetailScreen({ record: plot }) {
  const historyRows = buildHistoryRows(plot);
  return (
    <Screen title={getPlotName(plot.id)} backPath="plots">
      <StaleDataNotice />
      <p>{describePlot(plot)}</p>
      <HarvestNotice plot={plot} />
      {plot.harvest?.basis && <HarvestBasis basis={plot.harvest.basis} />}
      <h2>{t("History")}</h2>
      <PaginatedList>{historyRows}</PaginatedList>
      {!historyRows.length && <EmptyState icon={mdiHistory}>{t("No reports yet.")}</EmptyState>}
    </Screen>
  );
}
