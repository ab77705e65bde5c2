// Single HTTP requests to the app's server. Pages use `read`, `live` and `write`, which build on this.

import { getIdentity } from "./identity.js";
import { state } from "./state.js";

export const TIMEOUT_MS = 20000;
export const BAD_LINK_STATUS = 401;
// The request was made from a view that a later change has outdated.
export const CONFLICT_STATUS = 409;
export const OTHER_PROJECT_STATUS = 412;
const TEMPORARY_STATUSES = [502, 503, 504];
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 2000;

// The server's refusal of a request, in its own words.
export class ServerError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// Sends one request and returns its Response: a GET, or a POST if there is a body (JSON or a Blob).
// The server refuses the request if it has another project open than `project`.
export async function send(path, body, { identity = getIdentity(), project = state.projectId, signal } = {}) {
  const headers = { "Tamis-Person": encodeURIComponent(identity.person) };
  if (identity.token) headers.Authorization = `Bearer ${identity.token}`;
  if (project) headers["Tamis-Project"] = project;
  const isJson = body && !(body instanceof Blob);
  if (isJson) headers["Content-Type"] = "application/json";
  const method = body ? "POST" : "GET";
  const response = await fetch(`api/${path}`, { method, headers, body: isJson ? JSON.stringify(body) : body, signal });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new ServerError(error ?? `The server failed (${response.status}). Its terminal says why.`, response.status);
}

// As `send`, but returns the parsed answer and its stamp: the server's run, the project and its version.
export async function sendForAnswer(path, body, options) {
  const response = await send(path, body, options);
  const stamp = {
    run: response.headers.get("Tamis-Run"),
    project: response.headers.get("Tamis-Project"),
    version: Number(response.headers.get("Tamis-Version")),
  };
  return { answer: await response.json(), stamp };
}

// Copies a file to the server's scratch folder, and returns `{ upload }`, the name by which requests refer to it.
export async function uploadFile(file) {
  const response = await send(`upload?${new URLSearchParams({ name: file.name })}`, file);
  return response.json();
}

// Whether the same request may work later.
export function isTemporary(error) {
  return !(error instanceof ServerError) || TEMPORARY_STATUSES.includes(error.status);
}

export function describeFailure(error) {
  return error instanceof ServerError ? error.message : "The server cannot be reached.";
}

export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

// Waits before the next try, for longer after each failure. The wait ends when the network comes back.
export function pauseBeforeRetry(failures) {
  return new Promise((resolve) => {
    const timer = setTimeout(finish, Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), MAX_RETRY_MS));
    addEventListener("online", finish);
    function finish() {
      clearTimeout(timer);
      removeEventListener("online", finish);
      resolve();
    }
  });
}
