// Requests to the proxy.

import { stored } from "./storage.js";

/** @import { Status, Store, StoredFile } from "./types.js" */

const STATUS = "ragsplice/status";
const MAX_TRIES = 10;

export const apiKey = stored("sessionStorage", "key");

/** Whom every request reads for, under a key that may name a user. */
export const actingFor = { user: "", groups: "" };

/** Fires `refused` when the proxy wants a key, or another one. */
export const access = new EventTarget();

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no response.
   * @param {string} message
   * @param {number} waitMs How long the proxy asks us to hold off.
   */
  constructor(status, message, waitMs = 0) {
    super(message);
    this.status = status;
    this.waitMs = waitMs;
  }
}

/**
 * A template tag that escapes each value as one segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** @typedef {{method?: string, body?: object, signal?: AbortSignal}} Options `body` is a form, or is sent as JSON. */

/**
 * @param {string} route
 * @param {Options} options
 * @returns {Promise<Response>} Only a successful one.
 */
export async function request(route, options = {}) {
  const response = await send(route, apiKey.get(), options);
  if (response.ok) return response;
  // A 401 can also be the upstream's, passed on, and then another key for the proxy would not help.
  if (response.status === 401 && (route === STATUS || !(await accepts(apiKey.get())))) {
    access.dispatchEvent(new Event("refused"));
  }
  throw await failure(route, response);
}

/**
 * Waits out a rate limit, for work that is made of many requests and must not end halfway.
 * @param {string} route
 * @param {Options} options
 */
export async function insist(route, options) {
  for (let tries = 1; ; tries++) {
    try {
      return await request(route, options);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 429) || tries === MAX_TRIES) throw error;
      await new Promise((resolve) => setTimeout(resolve, error.waitMs));
    }
  }
}

/**
 * @template T
 * @param {string} route
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function json(route, options) {
  return (await request(route, options)).json();
}

/** @param {string} key */
export async function accepts(key) {
  return (await send(STATUS, key, {})).status !== 401;
}

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<Status>}
 */
export function fetchStatus(signal) {
  return json(STATUS, { signal });
}

/** @param {AbortSignal} [signal] */
export async function fetchStores(signal) {
  /** @type {{data: Store[]}} */
  const { data } = await json("v1/vector_stores?order=asc&limit=10000", { signal });
  return data;
}

/** @returns {Promise<StoredFile[]>} */
export async function fetchFiles() {
  /** @type {StoredFile[]} */
  const files = [];
  for (let more = true; more;) {
    const after = files.length > 0 ? path`&after=${files.at(-1)?.id ?? ""}` : "";
    const page = await (await insist(`v1/files?limit=10000${after}`, {})).json();
    files.push(...page.data);
    more = page.has_more;
  }
  return files;
}

/**
 * Upstreams' errors are passed on in their own shapes.
 * @param {unknown} error
 * @returns {string}
 */
export function messageIn(error) {
  if (Array.isArray(error)) return error.map(messageIn).filter(Boolean).join("; ");
  if (typeof error !== "object" || error === null) return typeof error === "string" ? error : "";
  return ["error", "message", "detail", "msg"].map((name) => messageIn(Reflect.get(error, name))).find(Boolean) ?? "";
}

/**
 * @param {string} route
 * @param {string} key
 * @param {Options} options
 */
async function send(route, key, { body, signal, method = body ? "POST" : "GET" }) {
  const headers = new Headers(key ? { Authorization: `Bearer ${key}` } : {});
  for (const [name, value] of Object.entries(actingFor)) {
    // A header is given as one character for each byte.
    if (value && route !== STATUS)
      headers.set(`X-Ragsplice-${name}`, String.fromCharCode(...new TextEncoder().encode(value)));
  }
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers.set("Content-Type", "application/json");
  try {
    // Relative, so that the page also works under a reverse proxy's path prefix.
    return await fetch(`../${route}`, { method, headers, signal, body: isJson ? JSON.stringify(body) : body });
  } catch (error) {
    throw signal?.aborted ? error : new ApiError(0, "The proxy cannot be reached. Check that it is running.");
  }
}

/**
 * @param {string} route
 * @param {Response} response
 */
async function failure(route, response) {
  const said = messageIn(await response.json().catch(() => null));
  // The API's word for a knowledge base is changed, but not within a quoted name.
  const reworded = said.replace(/"[^"]*"|\b(vector )?store(?=s?\b)/g, (part) =>
    part.startsWith('"') ? part : "knowledge base",
  );
  const message = route.startsWith("v1/chat") || response.status >= 500 ? said : reworded;
  const waitMs = Number(response.headers.get("Retry-After")) * 1000 || 0;
  return new ApiError(response.status, message || `HTTP ${response.status} ${response.statusText}`, waitMs);
}
