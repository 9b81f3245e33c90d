// The fields of an input entry (a spray or fertiliser), and the form that corrects a sent one.

import { mdiCancel, mdiSend } from "@mdi/js";
import { useRef, useState } from "preact/hooks";
import { Button, Choice, Field } from "../components/controls.jsx";
import { Screen } from "../components/layout.jsx";
import { capitalizeText, t } from "../i18n.js";
import { findDraft } from "../selectors.js";
import { awaitWrite, errorMessage, navigateTo, state } from "../state.js";
import { enqueueItem, getDraftKind, updateDraft } from "../storage/drafts.js";
import { requestOutboxSync } from "../sync/scheduler.js";
import { getLocalDate } from "../time.js";

const MIN_DATE = "2000-01-01";
const MAX_COMPLETION_COUNT = 8;
const REQUIRED_FIELD_NAMES = ["product", "dose", "date", "operator", "reason"];

/** The entry's fields. Product names for the crop of `plotId` autocomplete, to avoid misspelling. */
export function InputEntryFields({ initialValues, plotId }) {
  const { plots, products, person } = state.value.records;
  const [query, setQuery] = useState(initialValues.product ?? "");
  const containerRef = useRef();
  const plot = plots.length === 1 ? plots[0] : plots.find(({ id }) => id === Number(plotId));
  const completions = products
    .filter((product) => product.crop === plot?.crop)
    .map((product) => capitalizeText(product.name))
    .filter((name) => name !== query && name.toLowerCase().includes(query.toLowerCase()))
    .slice(0, MAX_COMPLETION_COUNT);

  function selectProduct(name) {
    const inputElement = containerRef.current.querySelector("input");
    inputElement.value = name;
    inputElement.dispatchEvent(new Event("input", { bubbles: true }));
  }

  return (
    <>
      <div class="stack" ref={containerRef}>
        <Field
          label={t("Product")}
          name="product"
          defaultValue={initialValues.product}
          onInput={(event) => setQuery(event.target.value)}
        />
        <div class="columns">
          {completions.map((name) => (
            <button type="button" class="option" onClick={() => selectProduct(name)}>
              {name}
            </button>
          ))}
        </div>
      </div>
      <Field
        label={t("How much? For example: 2 kg")}
        name="dose"
        defaultValue={initialValues.dose}
      />
      <Field
        label={t("Day applied")}
        name="date"
        type="date"
        min={MIN_DATE}
        max={getLocalDate()}
        defaultValue={initialValues.date ?? getLocalDate()}
      />
      <Field
        label={t("Applied by")}
        name="operator"
        defaultValue={initialValues.operator ?? person.name}
      />
    </>
  );
}

function findInvalidFieldName(fields) {
  const blankFieldName = REQUIRED_FIELD_NAMES.find(
    (name) => name in fields && !fields[name].trim(),
  );
  const isDateOutOfRange = fields.date < MIN_DATE || fields.date > getLocalDate();
  return blankFieldName ?? (isDateOutOfRange ? "date" : undefined);
}

/** Return a translated validation error for `fields` and focus the invalid one, or return "". */
export function validateInputEntry(fields) {
  const fieldName = findInvalidFieldName(fields);
  if (!fieldName) {
    return "";
  }
  const fieldElement = document.querySelector(`[name=${fieldName}]`);
  fieldElement.focus();
  return t("Check this box: %1", fieldElement.labels[0].firstChild.textContent);
}

/** The screen at `#correct/<input entry ID>`. */
export function CorrectionScreen({ record: entry }) {
  const [isBusy, setBusy] = useState(false);
  const draftKind = getDraftKind({ type: "correction", subject: entry.id });
  const [initialValues] = useState({ ...entry, reason: "", ...findDraft(draftKind)?.fields });

  function saveDraft({ currentTarget: form }) {
    const fields = Object.fromEntries(new FormData(form));
    awaitWrite(
      updateDraft(state.value.database, draftKind, (draft) => Object.assign(draft, { fields })),
    );
  }

  async function submitCorrection(event) {
    event.preventDefault();
    const formValues = Object.fromEntries(new FormData(event.target));
    errorMessage.value = validateInputEntry(formValues);
    if (errorMessage.value) {
      return;
    }
    setBusy(true);
    const fields = {
      ...formValues,
      ingredient: formValues.product === entry.product ? entry.ingredient : "",
      withdrawn: "withdrawn" in formValues,
      plot: entry.plot_id,
    };
    const isSaved = await awaitWrite(
      enqueueItem(state.value.database, "correction", entry.id, fields),
    );
    if (!isSaved) {
      setBusy(false);
      return;
    }
    requestOutboxSync();
    navigateTo("reports/saved");
  }

  return (
    <Screen title={t("Correct this record")} backPath={`report/${entry.report_id}`}>
      <form noValidate onInput={saveDraft} onSubmit={submitCorrection}>
        <InputEntryFields initialValues={initialValues} plotId={entry.plot_id} />
        <Choice
          type="checkbox"
          name="withdrawn"
          defaultChecked={Boolean(initialValues.withdrawn)}
          icon={mdiCancel}
        >
          {t("Nothing was applied")}
        </Choice>
        <Field
          as="textarea"
          label={t("Why do you correct it?")}
          name="reason"
          rows={2}
          defaultValue={initialValues.reason}
        />
        <div class="action-bar">
          <Button class="primary" type="submit" icon={mdiSend} disabled={isBusy}>
            {t("Send")}
          </Button>
        </div>
      </form>
    </Screen>
  );
}
