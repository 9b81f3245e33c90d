// Decodes QR codes in camera frames.

import { expose } from "comlink";
import decodeQR from "qr/decode.js";
import { readPixels } from "./canvas.js";

/** Return the text of the QR code in `bitmap`. Throws if there is none. */
function decodeFrame(bitmap) {
  return decodeQR(readPixels(bitmap, 1));
}

expose(decodeFrame);
