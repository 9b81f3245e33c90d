// Converts an image file to a small, upright JPEG without metadata, and reads its EXIF tags.

import { expose } from "comlink";
import exifr from "exifr/dist/lite.esm.mjs";
import { drawBitmap } from "./canvas.js";

const MAX_PIXEL_COUNT = 1600 * 1200;
const DOWNSCALED_JPEG_QUALITY = 0.85;
const FULL_SIZE_JPEG_QUALITY = 0.95;

/** Return `{ blob, captureTime, coordinates }`. The last two are undefined without EXIF tags. */
async function resizePhoto(file) {
  const bitmap = await createImageBitmap(file); // applies the orientation and converts to sRGB
  const scale = Math.min(1, Math.sqrt(MAX_PIXEL_COUNT / (bitmap.width * bitmap.height)));
  const quality = scale < 1 ? DOWNSCALED_JPEG_QUALITY : FULL_SIZE_JPEG_QUALITY;
  const blob = await drawBitmap(bitmap, scale).canvas.convertToBlob({
    type: "image/jpeg",
    quality,
  });
  return { blob, ...(await readMetadata(file)) };
}

async function readMetadata(file) {
  const tags = (await exifr.parse(file, { reviveValues: false }).catch(() => {})) ?? {};
  const { latitude, longitude } = tags;
  // If an editor saved the file, ModifyDate is not the capture time.
  const exifTimes = [tags.DateTimeOriginal, tags.CreateDate, tags.Software ? "" : tags.ModifyDate];
  const isoTimes = exifTimes.map((exifTime) =>
    String(exifTime).replace(/^(\d{4})\D(\d\d)\D(\d\d)\D(.{8}).*/, "$1-$2-$3T$4"),
  );
  return {
    captureTime: isoTimes.find((time) => /^\d{4}-\d\d-\d\dT/.test(time) && Date.parse(time)),
    coordinates: Number.isFinite(latitude + longitude) ? { latitude, longitude } : undefined,
  };
}

expose(resizePhoto);
