// Converting a file from the camera or gallery to a draft's photo.

import { generateKey } from "../storage/device-database.js";
import { getLocalTimestamp } from "../time.js";
import { startWorker } from "./worker-client.js";

/**
 * Resize `file` and return it as a draft's photo. With `isFromCamera`, the capture time defaults to
 * now. The file name is kept, because the service parses a time from it if there is no other.
 */
export async function importPhoto(file, { isFromCamera }) {
  // One worker per photo: terminating it frees the full-size bitmap at once.
  const worker = startWorker(RESIZE_WORKER_URL);
  try {
    const { blob, captureTime, coordinates } = await worker.invoke((resizePhoto) =>
      resizePhoto(file),
    );
    return {
      id: generateKey(),
      name: `${file.name.replace(/\.\w+$/, "")}.jpg`,
      blob,
      place: coordinates,
      taken: captureTime ?? (isFromCamera ? getLocalTimestamp() : undefined),
    };
  } finally {
    worker.terminate();
  }
}
