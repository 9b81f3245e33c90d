// Decoded images, of which the most recently used are kept.

const MAX_CACHED_IMAGE_COUNT = 24;

const imagesByUrl = new Map();

/** Return a promise of the decoded image at `url`, or of null if there is none. */
export function loadImage(url) {
  let promise = imagesByUrl.get(url);
  if (!promise) {
    const image = new Image();
    image.src = url;
    promise = image.decode().then(
      () => image,
      () => (image.naturalWidth ? image : null), // `decode` also rejects when memory is short
    );
  }
  imagesByUrl.delete(url);
  imagesByUrl.set(url, promise);
  if (imagesByUrl.size > MAX_CACHED_IMAGE_COUNT) {
    imagesByUrl.delete(imagesByUrl.keys().next().value);
  }
  return promise;
}
