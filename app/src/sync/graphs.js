// Resumable download of the WebAssembly runtime and the ONNX graphs.
//
// A file is `{ size, parts }`, where `parts` lists SHA-256 digests. Each part is verified and stored
// separately. A manifest is activated only when all the files that it lists are complete.

import {
  deviceDatabase,
  encodeHex,
  getSetting,
  hasFreeSpace,
  setSetting,
} from "../storage/device-database.js";
import { requestJson, sendRequest } from "./api.js";

const EXPECTED_PART_BYTES = 600_000;

/**
 * Update the graphs to `edition`.
 *
 * @param {string} token
 * @param {string} edition The identifier of the service's current manifest.
 * @param {(fraction: number) => void} onProgress Receives the completed fraction, from 0 to 1.
 * @returns {Promise<boolean>} False if another download holds the lock.
 */
export function downloadGraphs(token, edition, onProgress) {
  return navigator.locks.request("graphs", { ifAvailable: true }, async (lock) => {
    const activeManifest = await getSetting("graphs");
    if (!lock) {
      return false;
    }
    if (activeManifest?.edition === edition && matchesCurrentRuntime(activeManifest)) {
      return true;
    }
    const { json } = await requestJson("/api/graphs", { token }, (body) => body.checks);
    const manifest = { ...json, runtime: WASM_RUNTIME };
    // Activate the quality checks first, since the other graphs are much larger.
    await downloadFiles([WASM_RUNTIME, manifest.checks], manifest, token, onProgress);
    await setSetting("graphs", {
      ...manifest,
      edition: null,
      tagger: activeManifest?.tagger ?? null,
      severity: activeManifest?.severity ?? null,
    });
    await downloadFiles(listFiles(manifest), manifest, token, onProgress);
    await setSetting("graphs", manifest);
    await deviceDatabase.parts.where(":id").noneOf(listDigests(manifest)).delete();
    return true;
  });
}

/** Return whether `manifest` lists this build's WebAssembly, the only one its scripts can load. */
export function matchesCurrentRuntime(manifest) {
  return String(manifest?.runtime.parts) === String(WASM_RUNTIME.parts);
}

/** Concatenate the stored parts of `file` into one blob. */
export async function assembleFile(file) {
  return new Blob(await deviceDatabase.parts.bulkGet(file.parts));
}

function listFiles({ runtime, checks, tagger, severity }) {
  return [runtime, checks, tagger?.classifier, tagger?.network, severity].filter(Boolean);
}

function listDigests(manifest) {
  return [...new Set(listFiles(manifest).flatMap((file) => file.parts))];
}

/** Download the missing parts of `files`. Progress is relative to the whole `manifest`. */
async function downloadFiles(files, manifest, token, onProgress) {
  const storedDigests = new Set(await deviceDatabase.parts.toCollection().primaryKeys());
  const requiredDigests = listDigests(manifest);
  const isStored = (digest) => storedDigests.has(digest);
  for (const file of files) {
    const missingDigests = file.parts.filter((digest) => !isStored(digest));
    for (const digest of missingDigests) {
      if (!(await hasFreeSpace(file.size))) {
        throw new DOMException(`No free space for ${file.size} bytes.`, "QuotaExceededError");
      }
      onProgress(requiredDigests.filter(isStored).length / requiredDigests.length);
      const url = file === WASM_RUNTIME ? `/app/runtime/${digest}` : `/api/graphs/${digest}`;
      await deviceDatabase.parts.put(await downloadPart(url, digest, token), digest);
      storedDigests.add(digest);
    }
  }
}

async function downloadPart(url, expectedDigest, token) {
  const { body } = await sendRequest(url, { token, expectedBytes: EXPECTED_PART_BYTES });
  const hash = await crypto.subtle.digest("SHA-256", await body.arrayBuffer());
  const actualDigest = encodeHex(new Uint8Array(hash));
  if (actualDigest !== expectedDigest) {
    throw new Error(`The SHA-256 of ${url} must be ${expectedDigest}, got ${actualDigest}.`);
  }
  return body;
}
