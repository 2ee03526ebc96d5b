// The HTTP API. Addresses are relative, so that a proxy may serve the app under any path.

import { h } from "./dom.js";
import { plainly, withQuery } from "./format.js";

function inWords(status, detail) {
  if (!status) return "The server cannot be reached.";
  if (status === 422) return `A value is missing, or cannot be used (${detail}).`;
  if (detail) return plainly(detail);
  if (status === 413) return "This is larger than a proxy before the server allows.";
  if (status > 500) return `The server is not answering (status ${status}). Try again shortly.`;
  return `The server could not do this (status ${status}). Its log has the cause.`;
}

/** What to tell the user of any error. The browser's own are of no use to them. */
export function causeOf(error) {
  if (error.constructor === Error || error instanceof Refusal) return error.message;
  console.error(error);
  return "Something went wrong in this page. Reload it, and try again.";
}

export class Refusal extends Error {
  constructor(status, detail) {
    super(inWords(status, detail));
    this.status = status;
    /** The same request may succeed later. */
    this.mayPass = [0, 401, 408, 429].includes(status) || status >= 500;
  }
}

const unreachable = () => Promise.reject(new Refusal(0));

async function request(method, path, query, body, signal) {
  const options = {
    method,
    signal,
    body: JSON.stringify(body),
    headers: body && { "Content-Type": "application/json" },
  };
  const response = await fetch(withQuery(`api/${path}`, query), options).catch(unreachable);
  if (response.ok) return response;
  throw new Refusal(response.status, (await response.json().catch(() => ({}))).detail);
}

const read = (response) => (response.status === 204 ? null : response.json().catch(unreachable));

export const get = (path, query, signal) =>
  request("GET", path, query, undefined, signal).then(read);
export const post = (path, body) => request("POST", path, {}, body).then(read);
export const patch = (path, body) => request("PATCH", path, {}, body).then(read);
export const remove = (path, query) => request("DELETE", path, query).then(read);

/** Why the server will not give something, or nothing if it will. */
export const refusalOf = (path, query) =>
  request("GET", path, query).then(
    () => {},
    ({ message }) => message,
  );

/** For `catch`: take "not found" as this value. */
export const ifMissing = (value) => (error) =>
  error.status === 404 ? value : Promise.reject(error);

/** Fetched rather than linked to, so that a refusal shows as a message. */
export async function download(path, query) {
  const response = await request("GET", path, query);
  const [, name] = response.headers
    .get("Content-Disposition")
    .match(/filename(?:="|\*=utf-8'')([^"]*)/);
  const href = URL.createObjectURL(await response.blob().catch(unreachable));
  h("a", { href, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Once it is sent, a file that cannot be read looks just like a server that cannot be reached. */
export const checkReadable = (file) =>
  file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error("The browser cannot read this. It may have been moved or changed.");
    });

/** `fetch` reports no progress on what it sends. */
export async function upload(path, query, file, onProgress = () => {}) {
  await checkReadable(file);
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open("POST", withQuery(`api/${path}`, query));
    xhr.responseType = "json";
    xhr.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    xhr.onloadend = () => {
      if (xhr.status >= 200 && xhr.status < 300) resolve(xhr.response);
      else reject(new Refusal(xhr.status, xhr.response?.detail));
    };
    xhr.send(file);
  });
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let known;
export const setup = async () => (known ??= await get("setup"));
export const forgetSetup = () => (known = undefined);
