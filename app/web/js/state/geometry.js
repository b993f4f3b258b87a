// Arithmetic on boxes. A box is [left, top, right, bottom] as fractions of a picture.

export const WHOLE = [0, 0, 1, 1];
// As the server has them, in deciding which guesses a person's box overrules.
const SAME_OBJECT = 0.4;
const PART_OF_OBJECT = 0.9;

export const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);
export const isPart = (box) => Boolean(box) && area(box) < 1;
export const isSameBox = (one, other) => `${one}` === `${other}`;
export const middleOf = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];
export const holds = ([left, top, right, bottom], [x, y]) =>
  left <= x && x <= right && top <= y && y <= bottom;

/** A point is inside if a ray from it crosses an odd number of edges. */
export function encloses(corners, [x, y]) {
  const isCrossed = ([x0, y0], index) => {
    const [x1, y1] = corners.at(index - 1);
    return y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0);
  };
  return corners.filter(isCrossed).length % 2 === 1;
}

function shared(one, other) {
  const length = (low, high) => Math.min(one[high], other[high]) - Math.max(one[low], other[low]);
  return Math.max(0, length(0, 2)) * Math.max(0, length(1, 3));
}

/** Intersection over union. */
export const overlap = (one, other) =>
  shared(one, other) / (area(one) + area(other) - shared(one, other));

export const isSameObject = (one, other) =>
  overlap(one, other) >= SAME_OBJECT ||
  shared(one, other) >= PART_OF_OBJECT * Math.min(area(one), area(other));
