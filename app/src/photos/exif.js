// Writes the only metadata of an uploaded photo: its capture time and, with consent, its location.

import piexif from "piexifjs";

const { dump, ExifIFD, GPSHelper, GPSIFD } = piexif;

const START_OF_IMAGE_BYTES = 2;
const APP1_MARKER = [0xff, 0xe1];
const LENGTH_FIELD_BYTES = 2;

/**
 * Insert a photo's `taken` and `place` into its JPEG, replacing a previous segment of `exifBytes`.
 *
 * @returns {Promise<{ blob: Blob, exifBytes: number }>} The JPEG and the size of its new segment.
 */
export async function embedExif({ blob, taken, place, exifBytes = 0 }) {
  const segment = buildExifSegment(taken, place);
  const jpeg = new Uint8Array(await blob.arrayBuffer());
  const chunks = [
    jpeg.subarray(0, START_OF_IMAGE_BYTES),
    segment,
    jpeg.subarray(START_OF_IMAGE_BYTES + exifBytes),
  ];
  return { blob: new Blob(chunks, { type: "image/jpeg" }), exifBytes: segment.length };
}

function buildExifSegment(captureTime, coordinates) {
  const exifTime = captureTime?.replace(/-/g, ":").replace("T", " ");
  const binaryString = dump({
    Exif: exifTime ? { [ExifIFD.DateTimeOriginal]: exifTime } : {},
    GPS: coordinates ? buildGpsTags(coordinates) : {},
  });
  const payload = Array.from(binaryString, (character) => character.charCodeAt());
  const segmentLength = LENGTH_FIELD_BYTES + payload.length;
  return Uint8Array.from([...APP1_MARKER, segmentLength >> 8, segmentLength & 0xff, ...payload]);
}

function buildGpsTags({ latitude, longitude }) {
  return {
    [GPSIFD.GPSLatitudeRef]: latitude < 0 ? "S" : "N",
    [GPSIFD.GPSLatitude]: GPSHelper.degToDmsRational(latitude),
    [GPSIFD.GPSLongitudeRef]: longitude < 0 ? "W" : "E",
    [GPSIFD.GPSLongitude]: GPSHelper.degToDmsRational(longitude),
  };
}
