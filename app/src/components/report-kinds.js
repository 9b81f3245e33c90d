// Translated labels and images of the report kinds and growth stages.

import { mdiCorn, mdiFlower, mdiFruitCherries, mdiLeaf, mdiSleep, mdiSprout } from "@mdi/js";
import { t } from "../i18n.js";
import growthImageUrl from "../images/growth.svg";
import inputImageUrl from "../images/input.svg";
import problemImageUrl from "../images/problem.svg";

/** Return `{ imageUrl, label }` by kind, for the reports that the app can create. */
export function getReportKinds() {
  return {
    problem: { imageUrl: problemImageUrl, label: t("Pest or disease") },
    growth: { imageUrl: growthImageUrl, label: t("Crop growth") },
    input: { imageUrl: inputImageUrl, label: t("Spray or fertiliser") },
  };
}

/** Return `{ imageUrl, label }` of `kind`, with a default for reports from cameras and staff. */
export function getReportKind(kind) {
  return getReportKinds()[kind] ?? { imageUrl: growthImageUrl, label: t("Photo of your plot") };
}

/** Return `{ icon, label }` by growth stage. */
export function getGrowthStages() {
  return {
    seedling: { icon: mdiSprout, label: t("Seedling") },
    vegetative: { icon: mdiLeaf, label: t("Growing leaves") },
    flowering: { icon: mdiFlower, label: t("Flowering") },
    fruiting: { icon: mdiFruitCherries, label: t("Fruiting") },
    ripening: { icon: mdiCorn, label: t("Ripening") },
    dormant: { icon: mdiSleep, label: t("Resting") },
  };
}
