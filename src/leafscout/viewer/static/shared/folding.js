// A long, narrow photo is shown as rows that continue each other, so that it fills its area.

const MIN_FOLDED_ASPECT_RATIO = 3.5;
const ROW_PITCH = 1.05; // in thicknesses of the photo

export function isNarrow(size) {
  return Math.max(...size) >= MIN_FOLDED_ASPECT_RATIO * Math.min(...size);
}

/**
 * Return the rows that show a photo of `size` largest in an area of `width` by `height`. Each has
 * the `matrix` from the photo to the area, and its `box` there: [x, y, width, height].
 */
export function computeFoldedRows(size, width, height) {
  const length = Math.max(...size);
  const thickness = Math.min(...size);
  const computeScale = (count) =>
    Math.min((count * width) / length, height / (count * ROW_PITCH * thickness));
  let rowCount = 1;
  while (computeScale(rowCount + 1) > computeScale(rowCount)) {
    rowCount += 1;
  }
  const scale = computeScale(rowCount);
  const rowWidth = (scale * length) / rowCount;
  const rowHeight = scale * thickness;
  const left = (width - rowWidth) / 2;
  const top = (height - rowHeight * (1 + ROW_PITCH * (rowCount - 1))) / 2;
  return Array.from({ length: rowCount }, (_, index) => {
    const y = top + index * ROW_PITCH * rowHeight;
    const matrix = new DOMMatrix().translate(left - index * rowWidth, y).scale(scale);
    return {
      matrix: size[1] > size[0] ? matrix.translate(0, thickness).rotate(-90) : matrix,
      box: [left, y, rowWidth, rowHeight],
    };
  });
}

/** Call `draw` with the context clipped to each of `rows`, and transformed to the photo. */
export function drawRows(context, rows, draw) {
  for (const { matrix, box } of rows) {
    const { a, b, c, d, e, f } = matrix;
    context.save();
    context.beginPath();
    context.rect(...box);
    context.clip();
    context.transform(a, b, c, d, e, f);
    draw();
    context.restore();
  }
}
