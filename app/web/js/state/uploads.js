// Sending files to the library, a few at a time, with an account of each.

import { call } from "../api.js";
import { isAtRest, showArrivals } from "./results.js";
import { state, update } from "./store.js";
import { sync } from "./sync.js";

// Small requests keep the progress moving; two at once keep the server's model fed.
const BATCH_FILES = 8;
const BATCH_BYTES = 32 * 2 ** 20;
const SENDERS = 2;
const BATCH_SECONDS = 120;
const SLOWEST_BYTES_A_SECOND = 20_000;
const CLOSE_AFTER_MS = 5000;
// What the server's own folder walk passes over, as far as a name can tell.
const HIDDEN = /(^|\/)(\.|(@eaDir|@__thumb|#recycle|\$RECYCLE\.BIN|__MACOSX|[^/]*\.lrdata)\/)/i;
const NOT_A_PICTURE = /\.(xmp|aae|thm|pp3|dop|on1|lrv|db|ini|mts|m2ts|mkv|svg|ico)$/i;
const OTHER_MEDIA = /^(video|audio|text|font)\/|^application\/(pdf|json|xml|zip|vnd\.|msword)/;

/** Where each file that came with a folder lies in it. */
export const folderPaths = new WeakMap();
const pathOf = (file) => folderPaths.get(file) || file.webkitRelativePath;

/** A file that was picked by itself is always tried. */
export function isPassedOver(file) {
  const inside = pathOf(file).replace(/^[^/]*\//, "");
  if (!inside) return false;
  return HIDDEN.test(inside) || NOT_A_PICTURE.test(inside) || OTHER_MEDIA.test(file.type);
}

const NO_JOB = {
  waiting: [],
  unsent: [],
  troubles: [],
  senders: 0,
  added: 0,
  duplicate: 0,
  failed: 0,
  skipped: 0,
  total: 0,
  /** Why it has stopped ("" if the user said so), or null. */
  stopped: null,
};

const job = () => state.uploads;
const change = (fields) => update({ uploads: { ...job(), ...fields } });

export function upload(files) {
  // The files with problems stay listed until the user closes the panel.
  if (!job()?.senders && !job()?.unsent.length)
    change({ ...NO_JOB, troubles: job()?.troubles ?? [] });
  const wanted = files.filter((file) => !isPassedOver(file));
  change({
    skipped: job().skipped + files.length - wanted.length,
    total: job().total + wanted.length,
    waiting: job().waiting.concat(wanted),
  });
  return resumeUploads();
}

export async function resumeUploads() {
  change({ waiting: job().unsent.concat(job().waiting), unsent: [], stopped: null });
  await Promise.all(Array.from({ length: SENDERS - job().senders }, sender));
  const finished = job();
  if (!finished || finished.senders) return;
  const { added, total, skipped, troubles } = finished;
  if (added === total && !skipped && !troubles.length) {
    setTimeout(() => job() === finished && closeUploads(), CLOSE_AFTER_MS);
  }
  await sync();
  if (state.arrivals && isAtRest()) await showArrivals();
}

export function stopUploads(reason = "") {
  change({ stopped: reason, unsent: job().unsent.concat(job().waiting), waiting: [] });
}

export const closeUploads = () => update({ uploads: null });

function nextBatch() {
  const { waiting } = job();
  let [count, bytes] = [1, waiting[0].size];
  while (count < BATCH_FILES && (bytes += waiting[count]?.size) <= BATCH_BYTES) count += 1;
  change({ waiting: waiting.slice(count) });
  return waiting.slice(0, count);
}

async function sender() {
  change({ senders: job().senders + 1 });
  while (job().waiting.length) {
    const batch = nextBatch();
    try {
      (await sendBatch(batch)).forEach(record);
    } catch (error) {
      change({ unsent: job().unsent.concat(batch) });
      stopUploads(error.message);
    }
  }
  change({ senders: job().senders - 1 });
}

async function sendBatch(files) {
  const name = (file) => pathOf(file) || file.name;
  const form = new FormData();
  for (const file of files) form.append("files", file, name(file));
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  const seconds = BATCH_SECONDS + bytes / SLOWEST_BYTES_A_SECOND;
  try {
    return (await call("POST", "/v1/images", form, { seconds })).items;
  } catch (error) {
    // One refused or unreadable file fails a whole request, so find out which it is.
    const refused = [400, 413, 422].includes(error.status);
    if (!refused && (await Promise.all(files.map(isReadable))).every(Boolean)) throw error;
    const reason = refused ? error.message : "the browser cannot read it";
    if (files.length === 1) return [{ name: name(files[0]), status: "failed", error: reason }];
    const outcomes = [];
    for (const file of files) outcomes.push(...(await sendBatch([file])));
    return outcomes;
  }
}

const isReadable = (file) =>
  file
    .slice(0, 1)
    .arrayBuffer()
    .then(Boolean, () => false);

function record({ name, status, error, warning }) {
  const repeat = status === "duplicate" ? "already in the library" : null;
  const reason = error ?? repeat ?? warning;
  const troubles = job().troubles.concat(reason ? { name, reason, kind: status } : []);
  change({ [status]: job()[status] + 1, troubles });
}
