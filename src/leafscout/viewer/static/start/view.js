// The start page: choose photos and a job, or open earlier results.

import { postJson } from "../shared/api.js";
import { chooseDirectory } from "../shared/chooser.js";
import { loadMarkup } from "../shared/dom.js";
import { runJob } from "../shared/jobs.js";

const OUTPUT_SUFFIXES = { severity: "severity", cluster: "groups", monitor: "series" };
const PROFILE_PATTERN = /\.json$/i;
const VIDEO_PATTERN = /(?<!\.json)$/i; // the server lists only videos and profiles

export async function createView(container) {
  const ui = await loadMarkup(container, new URL("view.html", import.meta.url));
  const getJob = () => ui.form.elements.job.value;
  let suggestedOutput = "";

  function updateForm() {
    const photos = ui.photos.value.trim().replaceAll(/^"|[\\/"]+$/g, "");
    if (ui.output.value === suggestedOutput) {
      suggestedOutput = photos && `${photos}-${OUTPUT_SUFFIXES[getJob()]}`;
      ui.output.value = suggestedOutput;
    }
    ui.options.hidden = getJob() === "cluster";
    ui.severityOptions.hidden = getJob() !== "severity";
  }

  async function fillByChooser(input, title, ...fileOptions) {
    const initialPath = input.value || ui.photos.value;
    input.value = (await chooseDirectory(title, initialPath, ...fileOptions)) ?? input.value;
    updateForm();
  }

  async function submitForm(event) {
    event.preventDefault();
    ui.form.inert = true;
    try {
      const request = {
        job: getJob(),
        photos: ui.photos.value,
        output_directory: ui.output.value,
        organ: ui.organ.value,
        profile: ui.profile.value,
        scale: ui.scale.value,
        grid: ui.grid.value,
      };
      if (await runJob("start", request)) {
        location.replace(location.pathname);
      }
    } finally {
      ui.form.inert = false;
    }
  }

  async function openResults() {
    const path = await chooseDirectory("Open earlier results", ui.output.value);
    if (path) {
      await postJson("open", { path });
      location.replace(location.pathname);
    }
  }

  ui.form.oninput = (event) => event.target === ui.output || updateForm();
  ui.form.onsubmit = submitForm;
  ui.choosePhotos.onclick = () => fillByChooser(ui.photos, "Choose your photos", VIDEO_PATTERN);
  ui.chooseOutput.onclick = () => fillByChooser(ui.output, "Choose where the results go");
  ui.chooseProfile.onclick = () =>
    fillByChooser(ui.profile, "Choose a profile", PROFILE_PATTERN, true);
  ui.open.onclick = openResults;
  return { reload() {} };
}
