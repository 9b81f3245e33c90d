// The layout of every screen: header, error banner and tab bar.

import {
  mdiArrowLeft,
  mdiCamera,
  mdiClose,
  mdiCog,
  mdiLandFields,
  mdiMessageText,
  mdiSend,
} from "@mdi/js";
import { useEffect, useRef } from "preact/hooks";
import { t } from "../i18n.js";
import { errorMessage, route, state, unreadAdvisories } from "../state.js";
import { Icon, Notice } from "./controls.jsx";

/** A screen's layout. With `backPath`, a link to that route replaces the tab bar. */
export function Screen({ title, backPath, children }) {
  const headingRef = useRef();
  const hasNavigation = state.value?.account && backPath === undefined;
  useEffect(() => {
    document.title = `${title} · leafscout`;
  }, [title]);
  useEffect(() => {
    headingRef.current.focus(); // screen readers start at the heading
    scrollTo(0, 0);
    return () => self.speechSynthesis?.cancel();
  }, []);
  return (
    <>
      <header>
        {backPath !== undefined && (
          <a href={`#${backPath}`} aria-label={t("Back")}>
            <Icon path={mdiArrowLeft} />
          </a>
        )}
        <h1 ref={headingRef} tabIndex={-1}>
          {title}
        </h1>
        {hasNavigation && (
          <a href="#settings" aria-label={t("Settings")}>
            <Icon path={mdiCog} />
          </a>
        )}
      </header>
      <main>
        <ErrorBanner />
        {children}
      </main>
      {hasNavigation && <TabBar />}
    </>
  );
}

function ErrorBanner() {
  function dismissError() {
    errorMessage.value = "";
  }

  return (
    <div class="error-banner" role="alert">
      {errorMessage.value && (
        <Notice variant="error">
          {errorMessage.value}
          <button aria-label={t("Close")} onClick={dismissError}>
            <Icon path={mdiClose} />
          </button>
        </Notice>
      )}
    </div>
  );
}

function TabBar() {
  const unsentCount = state.value.outbox.length;
  return (
    <nav>
      <Tab path="" icon={mdiCamera} label={t("New")} />
      <Tab
        path="reports"
        icon={mdiSend}
        label={t("Reports")}
        badgeCount={unsentCount}
        badgeLabel={t("Not sent yet: %1", unsentCount)}
      />
      <Tab
        path="advice"
        icon={mdiMessageText}
        label={t("Advice")}
        badgeCount={unreadAdvisories.value.length}
        badgeLabel={t("New advice")}
      />
      <Tab path="plots" icon={mdiLandFields} label={t("Plots")} />
    </nav>
  );
}

const Tab = ({ path, icon, label, badgeCount, badgeLabel }) => (
  <a href={`#${path}`} aria-current={route.value[0] === path ? "page" : undefined}>
    <Icon path={icon} />
    {label}
    {badgeCount > 0 && (
      <span class="badge" role="img" aria-label={badgeLabel}>
        {badgeCount}
      </span>
    )}
  </a>
);
