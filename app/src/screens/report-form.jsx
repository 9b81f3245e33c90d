// The form for a new report. After a photo, only the plot is required.

import { mdiDelete, mdiLandFields, mdiMapMarker, mdiSend } from "@mdi/js";
import { useSignal } from "@preact/signals";
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { Button, Choice, Field } from "../components/controls.jsx";
import { Screen } from "../components/layout.jsx";
import { getGrowthStages, getReportKind } from "../components/report-kinds.js";
import { formatDate, t } from "../i18n.js";
import { usePhotoAnalysis } from "../photos/analysis.js";
import { findDraft, getLocalName, getPlotName } from "../selectors.js";
import { awaitWrite, errorMessage, navigateTo, state, updateCurrentAccount } from "../state.js";
import {
  createDraft,
  enqueueDraft,
  getLastCaptureTime,
  hasContent,
  updateDraft,
} from "../storage/drafts.js";
import { requestOutboxSync } from "../sync/scheduler.js";
import { getLocalDate } from "../time.js";
import { InputEntryFields, validateInputEntry } from "./input-form.jsx";
import { PhotoPicker } from "./photo-picker.jsx";
import { SeverityPanel } from "./severity.jsx";
import { SuggestionPanel } from "./suggestion.jsx";

/** The screen at `#new/<kind>`. It stores every edit in the draft of `kind`. */
export function ReportFormScreen({ kind }) {
  const { database, graphs, account } = state.value;
  const storedDraft = findDraft(kind);
  const draft = storedDraft ?? createDraft(kind);
  // The text fields are uncontrolled, because the stored draft lags behind typing.
  const [initialValues] = useState(draft.fields);
  const analysis = usePhotoAnalysis(graphs, draft.photos, kind !== "input");
  // Unlike component state, a signal changes synchronously, before a second tap.
  const isBusy = useSignal(false);
  const editDraft = useCallback(
    (mutateDraft) => awaitWrite(updateDraft(database, kind, mutateDraft)),
    [database, kind],
  );

  const isStored = Boolean(storedDraft);
  const wasStoredRef = useRef(false);
  useEffect(() => {
    if (isStored) {
      wasStoredRef.current = true;
    } else if (wasStoredRef.current && !isBusy.value) {
      navigateTo(""); // the draft was deleted, or sent from another tab
    }
  }, [isStored, isBusy]);

  function setBusy(value) {
    isBusy.value = value;
  }

  function saveField({ target: { name, value } }) {
    errorMessage.value = "";
    if (!name) {
      return;
    }
    editDraft((editedDraft) => {
      editedDraft.fields[name] = value;
    });
  }

  async function submitReport(event) {
    event.preventDefault();
    if (isBusy.value) {
      return;
    }
    const fields = { ...draft.fields, ...Object.fromEntries(new FormData(event.target)) };
    errorMessage.value = validateDraft({ ...draft, fields });
    if (errorMessage.value) {
      return;
    }
    setBusy(true);
    const submission = {
      fields,
      includeLocation: account.withPlace,
      suggestion: analysis.suggestion,
    };
    const isSaved = await awaitWrite(enqueueDraft(database, kind, submission));
    if (!isSaved) {
      setBusy(false);
      return;
    }
    requestOutboxSync();
    navigateTo("reports/saved");
  }

  function deleteDraft() {
    if (confirm(t("Delete this for good?"))) {
      awaitWrite(database.drafts.delete(kind));
    }
  }

  const hasFlaggedPhoto = draft.photos.some(({ id }) =>
    Object.values(analysis.flags[id] ?? {}).includes(true),
  );
  return (
    <Screen title={getReportKind(kind).label} backPath="">
      <form noValidate onInput={saveField} onSubmit={submitReport}>
        <PhotoPicker
          photos={draft.photos}
          flags={analysis.flags}
          editDraft={editDraft}
          onBusyChange={setBusy}
        />
        {kind !== "input" && draft.photos.length > 0 && (
          <SuggestionPanel analysis={analysis} guess={draft.fields.guess} editDraft={editDraft} />
        )}
        {analysis.severities && (
          <SeverityPanel photos={draft.photos} severities={analysis.severities} />
        )}
        {kind !== "input" && <DateSelector draft={draft} />}
        <PlotSelector selectedPlotId={draft.fields.plot} />
        {kind === "growth" && <StageSelector selectedStage={draft.fields.stage} />}
        {kind === "input" && (
          <InputEntryFields initialValues={initialValues} plotId={draft.fields.plot} />
        )}
        <Field
          as="textarea"
          label={t("Note, if you wish")}
          name="note"
          rows={2}
          defaultValue={initialValues.note}
        />
        <LocationConsent draft={draft} editDraft={editDraft} />
        {hasContent(draft) && (
          <Button class="danger" icon={mdiDelete} onClick={deleteDraft}>
            {t("Delete")}
          </Button>
        )}
        <div class="action-bar">
          <Button class="primary" type="submit" icon={mdiSend} disabled={isBusy.value}>
            {hasFlaggedPhoto ? t("Send anyway") : t("Send")}
          </Button>
        </div>
      </form>
    </Screen>
  );
}

/** Return a translated validation error and focus the invalid field, or return "". */
function validateDraft(draft) {
  const { kind, fields } = draft;
  if (kind !== "input" && !hasContent(draft)) {
    return t("Take a photo or write a note first.");
  }
  if (!state.value.records.plots.some((plot) => String(plot.id) === fields.plot)) {
    document.querySelector("[name=plot]").focus();
    return t("Choose the plot.");
  }
  return kind === "input" ? validateInputEntry(fields) : "";
}

/** With several plots there is no default, because a wrong plot would corrupt two histories. */
function PlotSelector({ selectedPlotId }) {
  const { plots } = state.value.records;
  return (
    <fieldset>
      <legend>{t("Which plot?")}</legend>
      <div class="columns">
        {plots.map(({ id, crop }) => (
          <Choice
            key={id}
            name="plot"
            value={id}
            icon={mdiLandFields}
            defaultChecked={plots.length === 1 || selectedPlotId === String(id)}
          >
            {getPlotName(id)} <small>{getLocalName(crop)}</small>
          </Choice>
        ))}
      </div>
    </fieldset>
  );
}

/** Shown if the photos are from another day. The report is dated today unless the user chooses. */
function DateSelector({ draft: { photos, fields } }) {
  const captureTime = getLastCaptureTime(photos);
  if (!captureTime || captureTime.startsWith(getLocalDate())) {
    return null;
  }
  const usesPhotoDate = fields.dateSource === "photo";
  return (
    <fieldset>
      <legend>{t("The photo is from another day. When did you see this?")}</legend>
      <div class="columns">
        <Choice name="dateSource" value="today" defaultChecked={!usesPhotoDate}>
          {t("Today")}
        </Choice>
        <Choice name="dateSource" value="photo" defaultChecked={usesPhotoDate}>
          {formatDate(captureTime)}
        </Choice>
      </div>
    </fieldset>
  );
}

const StageSelector = ({ selectedStage }) => (
  <fieldset>
    <legend>{t("How far has it grown?")}</legend>
    <div class="columns">
      {Object.entries(getGrowthStages()).map(([stage, { icon, label }]) => (
        <Choice name="stage" value={stage} icon={icon} defaultChecked={stage === selectedStage}>
          {label}
        </Choice>
      ))}
    </div>
  </fieldset>
);

/** Consent is stored per account, is off by default, and is displayed on every report. */
function LocationConsent({ draft, editDraft }) {
  const { withPlace: hasConsent = false } = state.value.account;
  const [hasFailed, setHasFailed] = useState(false);
  const needsLocation = hasConsent && hasContent(draft) && !draft.place;
  useEffect(() => {
    if (!needsLocation) {
      return;
    }
    function savePosition({ coords: { latitude, longitude } }) {
      editDraft((editedDraft) => {
        editedDraft.place = { latitude, longitude };
      });
    }
    const watchId = navigator.geolocation.watchPosition(savePosition, () => setHasFailed(true), {
      enableHighAccuracy: true,
    });
    return () => navigator.geolocation.clearWatch(watchId);
  }, [needsLocation, editDraft]);

  function saveConsent(event) {
    awaitWrite(updateCurrentAccount({ withPlace: event.target.checked }));
  }

  return (
    <Choice type="checkbox" icon={mdiMapMarker} defaultChecked={hasConsent} onChange={saveConsent}>
      {t("Tell the cooperative where I am")}
      <small role="status">
        {needsLocation && (hasFailed ? t("Your place was not found.") : t("Finding your place…"))}
      </small>
    </Choice>
  );
}
