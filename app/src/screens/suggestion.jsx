// The tagger's suggestion, and the farmer's own diagnosis (the report's `guess` field).

import { mdiAccountVoice, mdiCellphone, mdiCheck, mdiPencil } from "@mdi/js";
import { useState } from "preact/hooks";
import {
  Button,
  Chip,
  Field,
  MAX_INPUT_LENGTH,
  Notice,
  SpeechButton,
} from "../components/controls.jsx";
import { t } from "../i18n.js";
import { getLocalClassName, getLocalName } from "../selectors.js";
import { state } from "../state.js";

function formatClassName({ category, label }) {
  return [category, label].filter(Boolean).join(": ");
}

/** Shows the suggestion in `analysis`, from `usePhotoAnalysis`, and edits the draft's `guess`. */
export function SuggestionPanel({ analysis, guess, editDraft }) {
  const [isEditing, setEditing] = useState(false);

  function saveGuess(text) {
    editDraft((draft) => {
      draft.fields.guess = text.slice(0, MAX_INPUT_LENGTH);
    });
    setEditing(false);
  }

  return (
    <>
      <div class={state.value.graphs?.tagger ? "prediction" : "stack"} role="status">
        {(state.value.graphs?.tagger || !analysis.severities) && (
          <Prediction isPending={analysis.isPending} suggestion={analysis.suggestion} />
        )}
      </div>
      {guess && !isEditing && (
        <Notice icon={mdiAccountVoice}>{t("You think: %1", getLocalClassName(guess))}</Notice>
      )}
      {isEditing ? (
        <GuessEditor
          guess={guess}
          suggestedCategory={analysis.suggestion?.category}
          onSelect={saveGuess}
        />
      ) : (
        <Button icon={mdiPencil} onClick={() => setEditing(true)}>
          {analysis.suggestion ? t("It is something else") : t("I know what it is")}
        </Button>
      )}
    </>
  );
}

function Prediction({ isPending, suggestion }) {
  if (isPending) {
    return (
      <label class="progress-label">
        {t("Looking at the photo…")}
        <progress />
      </label>
    );
  }
  if (!suggestion) {
    return <Notice>{t("The phone has no suggestion. You can still send this.")}</Notice>;
  }
  const { category, label, sure } = suggestion;
  const disclaimer = t("Wait for an expert’s answer before you treat.");
  return (
    <section class="suggestion">
      <div class="chips">
        <Chip variant="warning" icon={mdiCellphone}>
          {t("Only a suggestion")}
        </Chip>
        {!sure && <Chip variant="warning">{t("Not sure")}</Chip>}
      </div>
      <h2>{getLocalName(label || category)}</h2>
      {label && category && <b>{getLocalName(category)}</b>}
      <p>{disclaimer}</p>
      <SpeechButton
        text={`${t("Only a suggestion")}: ${getLocalClassName(formatClassName(suggestion))}. ${disclaimer}`}
      />
    </section>
  );
}

/** Offers the tagger's classes, those of `suggestedCategory` first, and a free-text field. */
function GuessEditor({ guess = "", suggestedCategory, onSelect }) {
  const classes = state.value.graphs?.tagger?.classes ?? [];
  const orderedClasses = [
    ...classes.filter(({ category }) => category === suggestedCategory),
    ...classes.filter(({ category }) => category !== suggestedCategory),
  ];
  const classNames = [...new Set(orderedClasses.map(formatClassName))];
  return (
    <fieldset class="stack">
      <legend>{t("What do you think it is?")}</legend>
      {classNames.map((name) => (
        <button type="button" class="option" onClick={() => onSelect(name)}>
          {getLocalClassName(name)}
        </button>
      ))}
      <Field label={t("In your own words")} name="guess" defaultValue={guess} />
      <Button icon={mdiCheck} onClick={(event) => onSelect(event.currentTarget.form.guess.value)}>
        {t("Done")}
      </Button>
    </fieldset>
  );
}
