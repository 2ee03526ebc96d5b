// Uploads, a few at a time, by the tus protocol. They go on while other pages are shown.

import * as api from "./api.js";
import { fileName, size } from "./format.js";
import "./vendor/tus-js-client-4.3.1/tus.min.js";

/** Browsers open six connections to a server, and the pages need some. */
const AT_ONCE = 3;
/** Proxies limit the size of a request. */
const PART_BYTES = 32 * 2 ** 20;
/** Ten minutes in all, which outlasts a restart. */
const RETRY_MS = [0, 1000, 2000, ...Array(120).fill(5000)];
const ENDPOINT = new URL("api/uploads/resumable", location).href;

const { Upload, defaultOptions } = globalThis.tus;
/** The browser's notes of where each upload is, which outlast the page. */
const { urlStorage } = defaultOptions;

/** Sends "change" at any news, and "queued" when an upload has become a job. */
export const queue = Object.assign(new EventTarget(), {
  /** Those that are not finished, in the order that they were added. */
  transfers: new Set(),
  /** For each remark, the names that it was made on. */
  remarks: new Map(),
  /** What is finished. Those files that were new footage are `added`. */
  done: { files: 0, added: 0, bytes: 0 },
});

/** Finished, but still known to the browser and the server. */
const finished = [];

const tell = (type = "change") => queue.dispatchEvent(new Event(type));
export const inState = (...states) =>
  [...queue.transfers].filter((it) => states.includes(it.state));
const isBusy = () => inState("waiting", "sending").length > 0;

addEventListener("beforeunload", (event) => isBusy() && event.preventDefault());

/** Forget what is finished. */
export function dismiss() {
  queue.remarks.clear();
  queue.done = { files: 0, added: 0, bytes: 0 };
  tell();
}

function remark(text, name) {
  queue.remarks.set(text, (queue.remarks.get(text) ?? new Set()).add(name));
}

function leaveOut(path, reason, subtitles = []) {
  remark(`Left out (${reason})`, path);
  for (const name of subtitles) leaveOut(name, "subtitles with no video of that name");
}

/** What was chosen, as `upload-files.js` gives it, with a catalogue key and metadata if wanted. */
export async function send({ files, unreadable }, { id, meta }) {
  const paths = [...files.keys()].sort(new Intl.Collator("en", { numeric: true }).compare);
  const { footage, left_out } = await api.post("uploads/survey", { paths });
  const wanted = paths.filter((path) => Object.hasOwn(footage, path));
  if (id && wanted.length > 1)
    throw new Error(`A catalogue key names one video, but these are ${wanted.length} files.`);
  if (!files.size && !unreadable.length) throw new Error("There is no file in this.");
  if (!queue.transfers.size) dismiss();
  for (const [path, reason] of Object.entries(left_out)) leaveOut(path, reason);
  for (const path of unreadable) leaveOut(path, "cannot be read");
  const earlier = new Map([...queue.transfers].map((it) => [it.fingerprint, it]));
  for (const path of wanted) {
    const file = files.get(path);
    if (!file.size) {
      leaveOut(path, "empty", footage[path]);
      continue;
    }
    const metadata = { filename: path, ...(id && { id }), meta: JSON.stringify(meta) };
    const fresh = new Transfer(metadata, file.size, file.lastModified);
    const transfer = earlier.get(fresh.fingerprint) ?? fresh;
    // The key and the metadata that an upload began with stay, unless others are given.
    if (transfer !== fresh && (id || Object.keys(meta).length)) transfer.describe(metadata);
    queue.transfers.add(transfer);
    transfer.give(
      file,
      footage[path].map((name) => files.get(name)),
    );
  }
  advance();
}

function advance() {
  const free = AT_ONCE - inState("sending").length;
  for (const transfer of inState("waiting").slice(0, Math.max(free, 0))) transfer.start();
  if (!queue.transfers.size) finished.splice(0).forEach((it) => it.discard());
  tell();
}

/** Do something to many, with no upload starting meanwhile. */
export function each(transfers, action) {
  for (const transfer of transfers) if (!transfer.isLate) transfer[action]();
  advance();
}

/** Its state is "waiting", "sending", "paused", "failed", or after a reload "interrupted". */
class Transfer {
  state = "interrupted";
  sent = 0;

  constructor(metadata, bytes, modified) {
    Object.assign(this, { metadata, bytes, modified, path: metadata.filename });
    this.fingerprint = encodeURIComponent([ENDPOINT, this.path, bytes, modified].join(" "));
  }

  /** Once all of it is sent, the server queues it whatever is done here. */
  get isLate() {
    return this.state === "sending" && this.sent === this.bytes && !this.trouble;
  }

  describe(metadata) {
    if (JSON.stringify(metadata) === JSON.stringify(this.metadata)) return;
    this.discard();
    Object.assign(this, { metadata, sent: 0, state: "waiting" });
  }

  give(file, subtitles) {
    if (this.state !== "sending") Object.assign(this, { file, subtitles, state: "waiting" });
  }

  async start() {
    Object.assign(this, { state: "sending", trouble: null });
    const upload = (this.upload = new Upload(this.file, this.options()));
    try {
      const { upload_limit_mb } = await api.setup();
      if (this.bytes > upload_limit_mb * 2 ** 20)
        throw new Error(`This is larger than the limit of ${size(upload_limit_mb)}.`);
      await this.discarding;
      const isSame = ({ metadata: { id, meta } }) =>
        id === this.metadata.id && meta === this.metadata.meta;
      const previous = (await upload.findPreviousUploads()).find(isSame);
      if (previous) upload.resumeFromPreviousUpload(previous);
      if (this.upload === upload) upload.start();
    } catch (error) {
      if (this.upload === upload) this.fail(error);
    }
  }

  options() {
    let subtitledAt;
    return {
      endpoint: ENDPOINT,
      uploadUrl: this.url,
      metadata: { ...this.metadata, modified: this.modified },
      chunkSize: PART_BYTES,
      retryDelays: RETRY_MS,
      fingerprint: async () => this.fingerprint,
      onBeforeRequest: async (request) => {
        const { upload } = this;
        await Promise.all([this.file, ...this.subtitles].map(api.checkReadable));
        if (request.getMethod() === "PATCH" && subtitledAt !== request.getURL()) {
          for (const file of this.subtitles)
            await api.upload("uploads/subtitles", { ...idIn(upload.url), name: file.name }, file);
          subtitledAt = request.getURL();
        }
        // A request that has not been sent yet cannot be aborted.
        if (!upload || this.upload !== upload) throw new Error("It was stopped.");
      },
      onAfterResponse: (request, response) => {
        // At any refusal of this, the library would begin again from nothing.
        if (request.getMethod() === "HEAD" && ![200, 404].includes(response.getStatus()))
          throw refusalIn(response);
      },
      onUploadUrlAvailable: () => (this.url = this.upload?.url ?? this.url),
      onProgress: (sent) => (Object.assign(this, { sent, trouble: null }), tell()),
      onShouldRetry: (error) => {
        const { mayPass, status, message } = causeIn(error);
        if (mayPass) this.trouble = message;
        tell();
        return mayPass || [409, 423].includes(status);
      },
      onError: (error) => this.fail(causeIn(error)),
      onSuccess: () => this.conclude(),
    };
  }

  async conclude() {
    const { upload, path } = this;
    const { outcome } = await api
      .get("uploads/resumable", idIn(this.url))
      .catch((error) => (this.upload === upload && this.fail(error), {}));
    if (!outcome || this.upload !== upload) return;
    const [reason] = Object.values(outcome.left_out);
    const known = outcome.duplicate_of && fileName(outcome.duplicate_of);
    const subtitles = this.subtitles.map(({ name }) => name);
    if (reason) leaveOut(path, reason, subtitles);
    else if (known)
      remark("Here already", known === fileName(path) ? path : `${path}, as ${known}`);
    else queue.done.added++;
    queue.done.files++;
    queue.done.bytes += this.bytes;
    queue.transfers.delete(this);
    // If the page is lost before the rest is done, large files need not be sent twice.
    if (this.bytes > PART_BYTES) finished.push(this);
    else this.discard();
    tell("queued");
    advance();
  }

  fail(error) {
    this.stop();
    Object.assign(this, { state: "failed", trouble: api.causeOf(error) });
    advance();
  }

  stop() {
    this.upload?.abort();
    this.upload = null;
  }

  pause() {
    this.stop();
    Object.assign(this, { state: "paused", trouble: null });
  }

  resume() {
    Object.assign(this, { state: "waiting", trouble: null });
  }

  cancel() {
    this.discard();
    queue.transfers.delete(this);
  }

  /** Have the server and the browser forget it. What the server is not told of expires there. */
  discard() {
    const { url, fingerprint } = this;
    this.stop();
    this.url = null;
    if (url) Upload.terminate(url).catch(() => {});
    this.discarding = urlStorage
      .findUploadsByFingerprint(fingerprint)
      .then((notes) => notes.forEach((it) => urlStorage.removeUpload(it.urlStorageKey)));
  }
}

const idIn = (url) => Object.fromEntries(new URL(url).searchParams);

function refusalIn(response) {
  const isJson = response.getHeader("Content-Type") === "application/json";
  const { detail } = JSON.parse((isJson && response.getBody()) || "{}");
  return new api.Refusal(response.getStatus(), detail);
}

function causeIn({ originalResponse, causingError }) {
  if (originalResponse) return refusalIn(originalResponse);
  return causingError instanceof Error ? causingError : new api.Refusal(0);
}

/** List what an earlier page left unfinished. A browser lets no page open a file by itself. */
export async function recall() {
  const known = new Set([...queue.transfers, ...finished].map((it) => it.fingerprint));
  const notes = await urlStorage.findAllUploads();
  for (const note of notes.filter(({ uploadUrl }) => uploadUrl?.startsWith(ENDPOINT))) {
    const { modified, ...metadata } = note.metadata;
    const transfer = new Transfer(metadata, note.size, modified);
    if (known.has(transfer.fingerprint)) continue;
    known.add(transfer.fingerprint);
    transfer.url = note.uploadUrl;
    const found = await api.get("uploads/resumable", idIn(transfer.url)).catch(api.ifMissing());
    if (!found) transfer.discard();
    else if (found.outcome) finished.push(transfer);
    else queue.transfers.add(Object.assign(transfer, { sent: found.offset }));
  }
  advance();
}
