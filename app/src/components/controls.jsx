// Basic controls. Labels come with icons, for users who read little.

import { mdiAlert, mdiCheckCircle, mdiChevronRight, mdiInformation, mdiVolumeHigh } from "@mdi/js";
import { signal } from "@preact/signals";
import { getLanguage, t } from "../i18n.js";

/** The default limit of a single-line field, in characters. */
export const MAX_INPUT_LENGTH = 80;
const MAX_TEXTAREA_LENGTH = 4000;

const ICONS_BY_VARIANT = {
  success: mdiCheckCircle,
  warning: mdiAlert,
  error: mdiAlert,
  info: mdiInformation,
};

/** A decorative icon from the SVG `path`. */
export const Icon = ({ path }) => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={path} />
  </svg>
);

/** A button with an icon and a label. */
export const Button = ({ icon, children, ...attributes }) => (
  <button type="button" {...attributes}>
    <Icon path={icon} />
    <span>{children}</span>
  </button>
);

/** A message box, styled by `variant`. With `href`, the whole box is a link. */
export function Notice({
  variant = "info",
  icon = ICONS_BY_VARIANT[variant],
  children,
  ...attributes
}) {
  const Tag = attributes.href ? "a" : "div";
  return (
    <Tag class={`notice ${variant}`} {...attributes}>
      <Icon path={icon} />
      <div>{children}</div>
      {attributes.href && <Icon path={mdiChevronRight} />}
    </Tag>
  );
}

/** A small status label, styled by `variant`. */
export const Chip = ({ variant = "info", icon = ICONS_BY_VARIANT[variant], children }) => (
  <span class={`chip ${variant}`}>
    <Icon path={icon} />
    {children}
  </span>
);

/** A placeholder for missing content. */
export const EmptyState = ({ icon, children }) => (
  <div class="empty">
    <Icon path={icon} />
    <p>{children}</p>
  </div>
);

/** A labelled input or, with `as="textarea"`, a labelled text area. */
export const Field = ({ label, as: Tag = "input", ...attributes }) => (
  <label class="field">
    <span>{label}</span>
    <Tag
      autocomplete="off"
      maxLength={Tag === "input" ? MAX_INPUT_LENGTH : MAX_TEXTAREA_LENGTH}
      {...attributes}
    />
  </label>
);

/** A large radio button or, with `type="checkbox"`, a check box. */
export const Choice = ({ icon, children, ...attributes }) => (
  <label class="choice">
    <input type="radio" {...attributes} />
    {icon && <Icon path={icon} />}
    <span>{children}</span>
  </label>
);

const voices = signal(self.speechSynthesis?.getVoices() ?? []);
self.speechSynthesis?.addEventListener("voiceschanged", () => {
  voices.value = speechSynthesis.getVoices();
});

/** Reads `text` aloud. Rendered only with an on-device voice, so that no text leaves the phone. */
export function SpeechButton({ text }) {
  const voice = voices.value.find(
    ({ localService, lang }) => localService && lang.startsWith(getLanguage()),
  );
  if (!voice) {
    return null;
  }

  function toggleSpeech() {
    if (speechSynthesis.speaking) {
      speechSynthesis.cancel();
      return;
    }
    const utterance = new SpeechSynthesisUtterance(text);
    utterance.voice = voice;
    utterance.lang = voice.lang;
    speechSynthesis.speak(utterance);
  }

  return (
    <Button icon={mdiVolumeHigh} onClick={toggleSpeech}>
      {t("Listen")}
    </Button>
  );
}
