// The HTTP API. Addresses are relative, so that a proxy may serve the app under any path.

import { h } from "./dom.js";
import { withQuery } from "./format.js";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail ?? (status ? `The server answered ${status}.` : "The server cannot be reached."));
    this.status = status;
  }
}

async function request(method, path, query, body) {
  const options = {
    method,
    body: JSON.stringify(body),
    headers: body && { "Content-Type": "application/json" },
  };
  const response = await fetch(withQuery(`api/${path}`, query), options).catch(() => {
    throw new Refusal(0);
  });
  if (response.ok) return response;
  throw new Refusal(response.status, (await response.json().catch(() => ({}))).detail);
}

const read = (response) => (response.status === 204 ? null : response.json());

export const get = (path, query) => request("GET", path, query).then(read);
export const post = (path, body) => request("POST", path, {}, body).then(read);
export const patch = (path, body) => request("PATCH", path, {}, body).then(read);
export const remove = (path, query) => request("DELETE", path, query).then(read);

/** For `catch`: take "not found" as this value. */
export const ifMissing = (value) => (error) =>
  error.status === 404 ? value : Promise.reject(error);

/** Fetched rather than linked to, so that a refusal shows as a message. */
export async function download(path, query) {
  const response = await request("GET", path, query);
  const [, name] = response.headers
    .get("Content-Disposition")
    .match(/filename(?:="|\*=utf-8'')([^"]*)/);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** `fetch` reports no progress on what it sends. */
export function upload(path, query, file, onProgress = () => {}) {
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
