// Sending files to the library, a few at a time, with an account of each.

import { call } from "./api.js";
import { $, button, counted, fill, iconButton, number, refill } from "./dom.js";
import { troubles } from "./prompts.js";
import { emit, refreshLists, refreshStats } from "./state.js";

// Small requests keep the progress moving; two at once keep the server's model fed.
const BATCH_FILES = 8;
const BATCH_BYTES = 32 * 2 ** 20;
const SENDERS = 2;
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

const newJob = () => ({
  waiting: [],
  unsent: [],
  troubles: [],
  senders: 0,
  counts: { added: 0, duplicate: 0, failed: 0, skipped: 0 },
  total: 0,
  stopped: null,
});
let job = newJob();

export function upload(files) {
  if (!job.senders && !job.unsent.length) job = newJob();
  const wanted = files.filter((file) => !isPassedOver(file));
  job.counts.skipped += files.length - wanted.length;
  job.total += wanted.length;
  job.waiting = job.waiting.concat(wanted);
  return resume();
}

async function resume() {
  job.waiting = job.unsent.splice(0).concat(job.waiting);
  job.stopped = null;
  await Promise.all(Array.from({ length: SENDERS - job.senders }, sender));
  await Promise.all([refreshStats(), refreshLists()]);
  emit("uploaded");
}

function stop(reason) {
  job.stopped = reason;
  job.unsent = job.unsent.concat(job.waiting.splice(0));
  show();
}

function nextBatch() {
  let [count, bytes] = [1, job.waiting[0].size];
  while (count < BATCH_FILES && (bytes += job.waiting[count]?.size) <= BATCH_BYTES) count += 1;
  return job.waiting.splice(0, count);
}

async function sender() {
  job.senders += 1;
  while (job.waiting.length) {
    show();
    const batch = nextBatch();
    try {
      (await sendBatch(batch)).forEach(record);
    } catch (error) {
      job.unsent.push(...batch);
      stop(error.message);
    }
  }
  job.senders -= 1;
  show();
}

async function sendBatch(files) {
  const name = (file) => pathOf(file) || file.name;
  const form = new FormData();
  for (const file of files) form.append("files", file, name(file));
  try {
    return (await call("POST", "/v1/images", form)).items;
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
  job.counts[status] += 1;
  if (error || warning)
    job.troubles.push({ name, reason: error ?? warning, failed: Boolean(error) });
}

function show() {
  const { added, duplicate, failed, skipped } = job.counts;
  const done = added + duplicate + failed;
  const running = job.senders > 0 && job.stopped === null;
  const close = () => {
    job.unsent = [];
    $("#uploads").hidden = true;
  };
  $("#uploads").hidden = false;
  $("#uploads-title").textContent = running
    ? `Adding ${number(done)} of ${number(job.total)}`
    : job.unsent.length
      ? `Stopped with ${counted(job.unsent.length, "file")} to go`
      : `Added ${counted(added, "picture")}`;
  const small = { className: "small" };
  refill(
    $("#uploads-actions"),
    running && button("Stop", null, () => stop(""), small),
    !running && job.unsent.length && button("Resume", null, resume, small),
    !job.senders && iconButton("Close", "cross", close, { className: "plain small" }),
  );
  Object.assign($("#uploads progress"), { max: job.total || 1, value: done });
  $("#uploads progress").hidden = done === job.total;
  $("#uploads-counts").textContent = [
    job.stopped,
    duplicate && `${number(duplicate)} already in the library`,
    skipped && `${number(skipped)} skipped as hidden or not pictures`,
    failed && `${number(failed)} failed`,
  ]
    .filter(Boolean)
    .join(" · ");
  fill($("#uploads-troubles"), troubles(job.troubles.slice(0, 500)));
  if (!job.senders && done === job.total && added === done && added && !job.troubles.length) {
    const finished = job;
    setTimeout(() => job === finished && close(), 5000);
  }
}

addEventListener("beforeunload", (event) => job.senders && event.preventDefault());
