// Quality checks, tagging and severity of a draft's photos: the client of inference.worker.js.

import { useEffect, useState } from "preact/hooks";
import { assembleFile } from "../sync/graphs.js";
import { SECOND_MS } from "../time.js";
import { startWorker } from "./worker-client.js";

// The worker outlives a form by this long, for the next report. Terminating it frees its memory.
const IDLE_TIMEOUT_MS = 60 * SECOND_MS;

/** Owns an inference worker with the graphs loaded, and serializes the calls to it. */
class PhotoAnalyzer {
  constructor(graphs) {
    this.tagger = graphs.tagger;
    this.worker = startWorker(INFERENCE_WORKER_URL);
    this.queue = Promise.resolve();
    this.checksByPhotoId = new Map();
    this.severityFile = graphs.severity;
    this.severitiesByPhotoId = new Map();
    this.loadFiles("loadChecks", [graphs.runtime, graphs.checks], graphs.photo_side);
  }

  enqueueCall(remoteCall) {
    const result = this.queue.then(() => this.worker.invoke(remoteCall));
    // Continue after an error: a phone with too little memory for the tagger can run the checks.
    this.queue = result.catch(console.warn);
    return result;
  }

  loadFiles(methodName, files, ...extraArguments) {
    return this.enqueueCall(async (remote) => {
      const blobs = await Promise.all(files.map(assembleFile));
      return remote[methodName](...blobs, ...extraArguments);
    });
  }

  loadTagger() {
    this.taggerLoading ??= this.loadFiles("loadTagger", [
      this.tagger.network,
      this.tagger.classifier,
    ]);
  }

  loadSeverity() {
    this.severityLoading ??= this.loadFiles("loadSeverity", [this.severityFile]);
  }

  /** Resolve to `{ percent, overlay }`, or to null if there is no figure or the graph failed. */
  measureSeverity(photo) {
    if (!this.severitiesByPhotoId.has(photo.id)) {
      const severity = this.enqueueCall((remote) => remote.measureSeverity(photo));
      this.severitiesByPhotoId.set(
        photo.id,
        severity.catch(() => null),
      );
    }
    return this.severitiesByPhotoId.get(photo.id);
  }

  checkQuality(photo) {
    if (!this.checksByPhotoId.has(photo.id)) {
      const check = this.enqueueCall((remote) => remote.checkQuality(photo));
      this.checksByPhotoId.set(photo.id, check);
    }
    return this.checksByPhotoId.get(photo.id);
  }

  /** Call `onResult` with the quality flags as soon as they are known, then with the full result. */
  async analyzePhotos(photos, includeTagger, onResult) {
    const checks = await Promise.all(photos.map((photo) => this.checkQuality(photo)));
    const flags = Object.fromEntries(photos.map((photo, index) => [photo.id, checks[index]]));
    onResult({ flags, isPending: includeTagger });
    const prediction =
      includeTagger &&
      (await this.enqueueCall((remote) => remote.tagPhotos(photos)).catch(() => null));
    if (!prediction) {
      onResult({ flags });
      return;
    }
    const { familiar, classIndex, sure } = prediction;
    for (const [index, { id }] of photos.entries()) {
      const { blurred, dark } = flags[id];
      // Blur or darkness explains an unfamiliar photo, and has a more specific remedy.
      flags[id] = { blurred, dark, unfamiliar: !familiar[index] && !blurred && !dark };
    }
    const suggestion = classIndex < 0 ? null : { ...this.tagger.classes[classIndex], sure };
    onResult({ flags, suggestion });
  }
}

let analyzer;
let analyzerGraphsKey;
let idleTimer;

function terminateAnalyzer() {
  analyzer?.worker.terminate();
  analyzer = undefined;
}

/** Start or reuse the shared analyzer for `graphs`, and return a function that releases it. */
function acquireAnalyzer(graphs, graphsKey, includeTagger, includeSeverity) {
  clearTimeout(idleTimer);
  if (analyzerGraphsKey !== graphsKey) {
    terminateAnalyzer();
  }
  analyzer ??= new PhotoAnalyzer(graphs);
  analyzerGraphsKey = graphsKey;
  if (includeTagger) {
    analyzer.loadTagger();
  }
  if (includeSeverity) {
    analyzer.loadSeverity();
  }
  return () => {
    idleTimer = setTimeout(terminateAnalyzer, IDLE_TIMEOUT_MS);
  };
}

/**
 * Analyze `photos`, and render again as results arrive.
 *
 * @param {object | undefined} graphs The active graph manifest.
 * @param {object[]} photos The draft's photos.
 * @param {boolean} needsSuggestion Whether to run the tagger and severity, besides the checks.
 * @returns {{ flags: object, isPending?: boolean, suggestion?: object | null }} `flags` holds
 *   `{ blurred, dark, unfamiliar }` by photo ID. `suggestion` is null if no class matches.
 *   `severities` holds the finished results of `measureSeverity` by photo ID, if that runs.
 */
export function usePhotoAnalysis(graphs, photos, needsSuggestion) {
  const includeTagger = Boolean(needsSuggestion && graphs?.tagger);
  const includeSeverity = Boolean(needsSuggestion && graphs?.severity);
  const hasInput = graphs && photos.length > 0;
  const graphsKey = JSON.stringify([graphs?.checks, graphs?.tagger, graphs?.severity]);
  const inputKey = graphsKey + photos.map((photo) => photo.id).join();
  const [result, setResult] = useState({ flags: {} });
  const [severities, setSeverities] = useState({});

  /* eslint-disable react-hooks/exhaustive-deps --
     Every state reload creates new objects, so these effects depend on content keys. */
  useEffect(() => {
    if (graphs) {
      return acquireAnalyzer(graphs, graphsKey, includeTagger, includeSeverity);
    }
  }, [graphsKey]);

  useEffect(() => {
    let isCancelled = false;
    function publishResult(latestResult) {
      if (!isCancelled) {
        setResult({ ...latestResult, inputKey });
      }
    }
    // One at a time, so that the checks of a newly added photo wait for one measurement at most.
    async function measurePhotos() {
      for (const photo of includeSeverity ? photos : []) {
        if (!isCancelled) {
          const severity = await analyzer.measureSeverity(photo);
          setSeverities((previous) => ({ ...previous, [photo.id]: severity }));
        }
      }
    }
    if (hasInput) {
      analyzer
        .analyzePhotos(photos, includeTagger, publishResult)
        .catch(() => publishResult({ flags: {} }))
        .then(measurePhotos);
    }
    return () => {
      isCancelled = true;
    };
  }, [inputKey]);
  /* eslint-enable react-hooks/exhaustive-deps */

  const current =
    result.inputKey === inputKey ? result : { flags: result.flags, isPending: hasInput };
  return { ...current, severities: includeSeverity && hasInput ? severities : undefined };
}
