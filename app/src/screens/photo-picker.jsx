// Adding and removing a draft's photos, and displaying their quality flags.

import {
  mdiBlur,
  mdiCamera,
  mdiCameraPlus,
  mdiClose,
  mdiHelpCircle,
  mdiImageMultiple,
  mdiWeatherNight,
} from "@mdi/js";
import { useState } from "preact/hooks";
import { Chip, Icon, Notice } from "../components/controls.jsx";
import { BlobImage } from "../components/images.jsx";
import { t } from "../i18n.js";
import { importPhoto } from "../photos/import.js";
import { errorMessage } from "../state.js";
import { MAX_PHOTO_COUNT } from "../storage/drafts.js";

/** Return `{ flag, icon, label, remedy }` for each flag that is set on any of `photos`. */
function listQualityWarnings(photos, flags) {
  const warnings = [
    {
      flag: "blurred",
      icon: mdiBlur,
      label: t("Blurred"),
      remedy: t("Hold the phone still, and take it again."),
    },
    {
      flag: "dark",
      icon: mdiWeatherNight,
      label: t("Too dark"),
      remedy: t("Find more light, and take it again."),
    },
    {
      flag: "unfamiliar",
      icon: mdiHelpCircle,
      label: t("Not a known crop"),
      remedy: t("Fill the photo with one leaf or fruit."),
    },
  ];
  return warnings.filter(({ flag }) => photos.some(({ id }) => flags[id]?.[flag]));
}

/** The draft's `photos`, with camera and gallery buttons. `flags` is from `usePhotoAnalysis`. */
export function PhotoPicker({ photos, flags, editDraft, onBusyChange }) {
  const [isImporting, setImporting] = useState(false);
  const hasPhotos = photos.length > 0;

  function removePhoto(photoId) {
    editDraft((draft) => {
      draft.photos = draft.photos.filter((photo) => photo.id !== photoId);
    });
  }

  async function addPhotos({ target: fileInput }) {
    const files = [...fileInput.files];
    const remainingCount = MAX_PHOTO_COUNT - photos.length;
    const isFromCamera = fileInput.hasAttribute("capture");
    onBusyChange(true);
    setImporting(true);
    if (files.length > remainingCount) {
      errorMessage.value = t("A report takes %1 photos at most.", MAX_PHOTO_COUNT);
    }
    for (const file of files.slice(0, remainingCount)) {
      const photo = await importPhoto(file, { isFromCamera }).catch(console.warn);
      if (photo) {
        await editDraft((draft) => draft.photos.push(photo));
      } else {
        errorMessage.value = t(
          "This phone cannot read %1. Take the photo with the camera.",
          file.name,
        );
      }
    }
    fileInput.value = "";
    onBusyChange(false);
    setImporting(false);
  }

  return (
    <>
      <ul class="photos">
        {photos.map((photo, index) => (
          <li key={photo.id}>
            <BlobImage blob={photo.blob} imageKey={photo.id} alt={t("Photo %1", index + 1)} />
            <button
              type="button"
              aria-label={t("Remove photo %1", index + 1)}
              onClick={() => removePhoto(photo.id)}
            >
              <Icon path={mdiClose} />
            </button>
            <div class="chips">
              {listQualityWarnings([photo], flags).map(({ icon, label }) => (
                <Chip variant="error" icon={icon}>
                  {label}
                </Chip>
              ))}
            </div>
          </li>
        ))}
      </ul>
      <div class="stack" role="status">
        {isImporting && <progress aria-label={t("Saving the photo…")} />}
        {listQualityWarnings(photos, flags).map(({ icon, label, remedy }) => (
          <Notice variant="error" icon={icon}>
            <b>{label}</b> {remedy}
          </Notice>
        ))}
      </div>
      {photos.length < MAX_PHOTO_COUNT && (
        <div class={hasPhotos ? "columns" : "stack"}>
          <FileButton
            class={hasPhotos ? "button" : "button shutter"}
            icon={hasPhotos ? mdiCameraPlus : mdiCamera}
            capture="environment"
            onChange={addPhotos}
            disabled={isImporting}
          >
            {hasPhotos ? t("One more") : t("Take a photo")}
          </FileButton>
          <FileButton
            class="button"
            icon={mdiImageMultiple}
            multiple
            onChange={addPhotos}
            disabled={isImporting}
          >
            {t("Gallery")}
          </FileButton>
        </div>
      )}
    </>
  );
}

const FileButton = ({ class: className, icon, children, ...attributes }) => (
  <label class={className}>
    <input type="file" accept="image/*" {...attributes} />
    <Icon path={icon} />
    <span>{children}</span>
  </label>
);
