// Canvas helpers for the workers.

/** Draw `bitmap` on white, resized by `scale`; close it and return the canvas's 2D context. */
export function drawBitmap(bitmap, scale) {
  const width = Math.max(1, Math.round(bitmap.width * scale));
  const height = Math.max(1, Math.round(bitmap.height * scale));
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return context;
}

/** Return the RGBA `ImageData` of `bitmap`, resized by `scale`, and close `bitmap`. */
export function readPixels(bitmap, scale) {
  const context = drawBitmap(bitmap, scale);
  return context.getImageData(0, 0, context.canvas.width, context.canvas.height);
}
