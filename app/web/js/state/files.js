// What a file is, as far as its name can tell. The rules are those of the server's folder walk.

const HIDDEN = /(^|\/)(\.|(@eaDir|@__thumb|#recycle|\$RECYCLE\.BIN|__MACOSX|[^/]*\.lrdata)\/)/i;
const NOT_READ = /\.(xmp|aae|thm|pp3|dop|on1|lrv|lrf|db|ini|svg|ico)$/i;
const UNREAD_VIDEO = /\.(mpe?g|mts|m2ts|vob|wmv|flv|ogv)$/i;
const OTHER_MEDIA = /^(video|audio|text|font)\/|^application\/(pdf|json|xml|zip|vnd\.|msword)/;
const VIDEO = /\.(mp4|m4v|3gp|3g2|mov|qt|mkv|webm|avi)$/i;
// Downloads from iCloud name the clip after its codec.
const LIVE_PHOTO_HALF = /^(.*?)(\.(heic|heif|jpe?g)|(_hevc)?\.(mov|mp4))$/is;

/** Where each file that came with a folder lies in it. */
export const folderPaths = new WeakMap();
const pathOf = (file) => folderPaths.get(file) || file.webkitRelativePath;

export const nameOf = (file) => pathOf(file) || file.name;
export const isVideo = ({ name }) => VIDEO.test(name);

/** A file that was picked by itself is always tried. */
export function isPassedOver(file) {
  const inside = pathOf(file).replace(/^[^/]*\//, "");
  if (!inside) return false;
  if ([HIDDEN, NOT_READ, UNREAD_VIDEO].some((names) => names.test(inside))) return true;
  return !isVideo(file) && OTHER_MEDIA.test(file.type);
}

/**
 * Lists of files that belong in one request, since the server knows a Live Photo's clip only beside
 * its still. Those with a video come last, because they are slow.
 */
export function inParcels(files) {
  const stem = (file) => nameOf(file).match(LIVE_PHOTO_HALF)?.[1].toLowerCase();
  const ofClips = new Set(files.filter(isVideo).map(stem));
  const parcels = new Map();
  for (const file of files) {
    const key = (ofClips.has(stem(file)) && stem(file)) || file;
    parcels.set(key, [...(parcels.get(key) ?? []), file]);
  }
  return [...parcels.values()].sort((one, other) => one.some(isVideo) - other.some(isVideo));
}
