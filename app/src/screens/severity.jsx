// The severity that the phone measures in a draft's photos, and the overlay's legend.

import { mdiCellphone } from "@mdi/js";
import { Chip } from "../components/controls.jsx";
import { BlobImage } from "../components/images.jsx";
import { formatPercent, t } from "../i18n.js";

/** Shows each photo's overlay and figure. `severities` is from `usePhotoAnalysis`. */
export function SeverityPanel({ photos, severities }) {
  return (
    <section class="severity" aria-busy={photos.some(({ id }) => !(id in severities))}>
      <div class="chips">
        <Chip variant="warning" icon={mdiCellphone}>
          {t("Only a suggestion")}
        </Chip>
      </div>
      <div class="severity-figures" role="status">
        {photos.map((photo) => (
          <SeverityFigure key={photo.id} photo={photo} severity={severities[photo.id]} />
        ))}
      </div>
      <OverlayLegend />
    </section>
  );
}

/** `severity` is undefined while it is measured, and null if there is no figure. */
function SeverityFigure({ photo, severity }) {
  if (severity) {
    return (
      <figure>
        <BlobImage
          blob={severity.overlay}
          imageKey={severity.overlay}
          alt={t("The affected parts")}
        />
        <SeverityMeter percent={severity.percent} />
      </figure>
    );
  }
  return (
    <figure>
      <BlobImage blob={photo.blob} imageKey={photo.id} />
      {severity === null ? (
        <p>{t("The phone could not measure a leaf in this photo.")}</p>
      ) : (
        <label class="progress-label">
          {t("Looking at the photo…")}
          <progress />
        </label>
      )}
    </figure>
  );
}

/** The affected `percent`, as text and as a bar. */
export const SeverityMeter = ({ percent }) => (
  <label class="progress-label">
    <b>{t("Affected: %1", formatPercent(percent))}</b>
    <meter max={100} value={percent} />
  </label>
);

/** Names the colours of the symptoms in an overlay. */
export const OverlayLegend = () => (
  <p class="legend">
    <span class="necrosis">{t("Dead")}</span>
    <span class="chlorosis">{t("Yellowed")}</span>
    <span class="mildew">{t("Mildew")}</span>
    <span class="herbivory">{t("Eaten")}</span>
  </p>
);
