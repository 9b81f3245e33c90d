// The progress bar of the server's job.

import { postJson } from "./api.js";
import { getElement, showMessage } from "./dom.js";

let awaitedJob = null;

/** Start the job at `path`, and return whether it finished. Its error and warnings are shown. */
export async function runJob(path, body) {
  showMessage("");
  const job = await postJson(path, body);
  awaitedJob = { number: job.number, ...Promise.withResolvers() };
  const { promise } = awaitedJob;
  renderJob(job);
  const { state, error, warnings } = await promise;
  showMessage([error, ...warnings].filter(Boolean).join("\n"), error ? "error" : "warning");
  return state === "done";
}

export function renderJob(job) {
  const isRunning = job?.state === "running";
  getElement("job").hidden = !isRunning;
  if (isRunning) {
    const progress = getElement("job-progress");
    getElement("job-title").textContent = job.title;
    getElement("job-count").textContent = job.total ? `${job.completed} of ${job.total}` : "";
    getElement("job-cancel").onclick = () => postJson("job/cancel");
    if (job.completed < job.total) {
      progress.value = job.completed / job.total;
    } else {
      progress.removeAttribute("value");
    }
  } else if (job && awaitedJob?.number <= job.number) {
    awaitedJob.resolve(job);
    awaitedJob = null;
  }
}
