// Runs the service's ONNX graphs. All decision thresholds are inside the graphs.

import { expose } from "comlink";
import { drawBitmap, readPixels } from "./canvas.js";

const RGB_CHANNEL_COUNT = 3;
const RGBA_CHANNEL_COUNT = 4;

const featuresByPhotoId = new Map();
let ort;
let minSidePx;
let checksSession;
let networkSession;
let classifierSession;
let severitySession;

async function createSession(graphBlob, options = {}) {
  return ort.InferenceSession.create(await graphBlob.arrayBuffer(), {
    executionProviders: ["wasm"],
    ...options,
  });
}

/** Decode `blob` to shape [1, height, width, 3], downscaled by an integer factor to `sidePx`. */
async function decodePhoto(blob, sidePx = minSidePx) {
  const bitmap = await createImageBitmap(blob);
  const factor = Math.max(1, Math.floor(Math.min(bitmap.width, bitmap.height) / sidePx));
  const { data: rgba, width, height } = readPixels(bitmap, 1 / factor);
  const rgb = new Uint8Array(width * height * RGB_CHANNEL_COUNT);
  for (let pixel = 0; pixel < width * height; pixel++) {
    for (let channel = 0; channel < RGB_CHANNEL_COUNT; channel++) {
      rgb[pixel * RGB_CHANNEL_COUNT + channel] = rgba[pixel * RGBA_CHANNEL_COUNT + channel];
    }
  }
  return new ort.Tensor("uint8", rgb, [1, height, width, RGB_CHANNEL_COUNT]);
}

async function extractFeatures({ id, blob }) {
  if (!featuresByPhotoId.has(id)) {
    const { features } = await networkSession.run({ photo: await decodePhoto(blob) });
    featuresByPhotoId.set(id, features.data);
  }
  return featuresByPhotoId.get(id);
}

expose({
  async loadChecks(runtimeBlob, checksBlob, photoSidePx) {
    ort = await import(ONNX_RUNTIME_URL);
    ort.env.wasm.wasmBinary = await runtimeBlob.arrayBuffer();
    // The default is half of the cores, up to four, which is too slow with two cores.
    if (crossOriginIsolated && navigator.hardwareConcurrency === 2) {
      ort.env.wasm.numThreads = 2;
    }
    minSidePx = photoSidePx;
    checksSession = await createSession(checksBlob);
  },

  async loadTagger(networkBlob, classifierBlob) {
    networkSession = await createSession(networkBlob);
    classifierSession = await createSession(classifierBlob);
  },

  async loadSeverity(severityBlob) {
    // Optimizing this graph takes time, and does not make it faster.
    severitySession = await createSession(severityBlob, { graphOptimizationLevel: "disabled" });
  },

  /** Return `{ percent, overlay }`, with the overlay as a JPEG blob, or null without a figure. */
  async measureSeverity({ blob }) {
    const outputs = await severitySession.run({ photo: await decodePhoto(blob, Infinity) });
    if (!outputs.measured.data[0]) {
      return null;
    }
    const [height, width] = outputs.overlay.dims;
    const pixels = new ImageData(new Uint8ClampedArray(outputs.overlay.data), width, height);
    const { canvas } = drawBitmap(await createImageBitmap(pixels), 1);
    const overlay = await canvas.convertToBlob({ type: "image/jpeg" });
    return { percent: outputs.severity_percent.data[0], overlay };
  },

  async checkQuality({ blob }) {
    const { blurred, dark } = await checksSession.run({ photo: await decodePhoto(blob) });
    return { blurred: Boolean(blurred.data[0]), dark: Boolean(dark.data[0]) };
  },

  /** Return `familiar` for each photo, and one `classIndex` for all of them (negative if none). */
  async tagPhotos(photos) {
    const vectors = [];
    for (const photo of photos) {
      vectors.push(await extractFeatures(photo));
    }
    const featureCount = vectors[0].length;
    const matrix = new Float32Array(vectors.length * featureCount);
    vectors.forEach((vector, index) => matrix.set(vector, index * featureCount));
    const outputs = await classifierSession.run({
      features: new ort.Tensor(matrix, [vectors.length, featureCount]),
    });
    return {
      familiar: [...outputs.familiar.data].map(Boolean),
      classIndex: outputs.choice.data[0],
      sure: Boolean(outputs.sure.data[0]),
    };
  },
});
