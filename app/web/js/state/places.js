// Coordinates as people type and paste them.

import { Problem } from "../api.js";

export const NEARBY_KM = 1;
export const PLACE_EXAMPLE = "48.8584, 2.2945";

const NUMBER = String.raw`\d+(?:[.,]\d+)?`;
const ANGLE = String.raw`([-+]?)(${NUMBER})\s*(?:°\s*(?:(${NUMBER})\s*'\s*(?:(${NUMBER})\s*"\s*)?)?)?([NSEW]?)`;
const ONE_ANGLE = new RegExp(`^${ANGLE}$`);

function angleOf(text) {
  const [, sign, degrees, minutes = "0", seconds = "0", side] = text.trim().match(ONE_ANGLE) ?? [];
  if (!degrees || (sign && side)) return null;
  const [whole, ...parts] = [degrees, minutes, seconds].map((n) => Number(n.replace(",", ".")));
  if (parts.some((part) => part >= 60)) return null;
  const size = whole + parts[0] / 60 + parts[1] / 3600;
  return { value: sign === "-" || side === "S" || side === "W" ? -size : size, side };
}

/** Each way to read the text as two angles: a comma may part them, or be a decimal point. */
function readings(text) {
  const pairs = [...text.matchAll(/\s*[,;]\s*|\s+/g)].map(({ index, 0: gap }) =>
    [text.slice(0, index), text.slice(index + gap.length)].map(angleOf),
  );
  return pairs.filter((pair) => pair.every(Boolean));
}

/** `{latitude, longitude}`, from decimal degrees or from degrees, minutes and seconds. */
export function placeOf(typed) {
  const text = typed
    .toUpperCase()
    .replace(/^[([]|[)\]]$/g, "")
    .replace(/[−–]/g, "-")
    .replace(/\s*DEG|º/g, "°")
    .replace(/[′’]/g, "'")
    .replace(/[″”]|''/g, '"');
  const [pair, ...others] = readings(text);
  const sides = pair?.map(({ side }) => side || "_").join("");
  if (others.length || !/^([NS_][EW_]|[EW][NS])$/.test(sides)) {
    throw new Problem(`Give the place as latitude and longitude, such as ${PLACE_EXAMPLE}.`);
  }
  const [latitude, longitude] = (/^[EW]/.test(sides) ? pair.reverse() : pair).map((a) => a.value);
  if (Math.abs(latitude) > 90 || Math.abs(longitude) > 180) {
    throw new Problem("Latitude comes first and is within ±90; longitude is within ±180.");
  }
  return { latitude, longitude };
}
