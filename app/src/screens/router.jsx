// Maps the URL fragment to a screen.

import { Notice } from "../components/controls.jsx";
import { Screen } from "../components/layout.jsx";
import { getReportKinds } from "../components/report-kinds.js";
import { getLanguage, t } from "../i18n.js";
import { route, state } from "../state.js";
import { getLocalDate } from "../time.js";
import { AdvisoryListScreen, ConversationScreen } from "./advisories.jsx";
import { HomeScreen } from "./home.jsx";
import { CorrectionScreen } from "./input-form.jsx";
import { JoinScreen } from "./join.jsx";
import { PlotDetailScreen, PlotListScreen } from "./plots.jsx";
import { ReportDetailScreen } from "./report-detail.jsx";
import { ReportFormScreen } from "./report-form.jsx";
import { ReportListScreen } from "./report-list.jsx";
import { SettingsScreen } from "./settings.jsx";

const TOP_LEVEL_SCREENS = {
  reports: ReportListScreen,
  advice: AdvisoryListScreen,
  plots: PlotListScreen,
  settings: SettingsScreen,
};

// The route's parameter is the ID of a record in `records[collection]`.
const DETAIL_ROUTES = {
  report: { component: ReportDetailScreen, collection: "reports" },
  advice: { component: ConversationScreen, collection: "advisories" },
  plots: { component: PlotDetailScreen, collection: "plots" },
  correct: { component: CorrectionScreen, collection: "inputs" },
};

function resolveRoute([screenName, parameter], { account, records }) {
  const isCurrentInvitation = parameter && parameter === account?.code && !account.signedOut;
  if (!account || (screenName === "join" && !isCurrentInvitation)) {
    return { component: JoinScreen, props: { code: screenName === "join" && parameter } };
  }
  if (screenName === "new" && parameter in getReportKinds() && records?.plots.length) {
    return { component: ReportFormScreen, props: { kind: parameter } };
  }
  const { component, collection } = DETAIL_ROUTES[screenName] ?? {};
  const record = records?.[collection]?.find(({ id }) => id === Number(parameter));
  if (record) {
    return { component, props: { record } };
  }
  return { component: TOP_LEVEL_SCREENS[screenName] ?? HomeScreen, props: {} };
}

/** The root component. A change of account, language, route or day remounts the screen. */
export function Router() {
  if (!state.value) {
    return null;
  }
  if (state.value.loadFailed) {
    return <UnsupportedScreen />;
  }
  document.documentElement.lang = getLanguage();
  const { component: CurrentScreen, props } = resolveRoute(route.value, state.value);
  const screenKey = [
    state.value.account?.account,
    getLanguage(),
    route.value,
    getLocalDate(),
  ].join();
  return <CurrentScreen key={screenKey} {...props} />;
}

/** Explains why the app cannot run, and links to the server-rendered pages. */
export function UnsupportedScreen() {
  document.documentElement.lang = getLanguage();
  const [, code] = location.hash.match(/^#join\/([\w-]+)$/) ?? [];
  return (
    <Screen title="leafscout">
      <Notice variant="warning">
        {isSecureContext
          ? t("This browser cannot run the app. Open it in an up-to-date Chrome.")
          : t("The app needs an address that begins with https. Tell your cooperative.")}
      </Notice>
      <a class="button" href={code ? `/join/${code}?pages` : "/"}>
        {t("Use the plain pages")}
      </a>
    </Screen>
  );
}
