// Talking to the server, and what it last said of the project.

import { fill } from "./dom.js";

export const state = { revision: -1 };
export const saved = {
  get: (name) => localStorage.getItem(`tamis.${name}`) ?? "",
  set: (name, value) => localStorage.setItem(`tamis.${name}`, value),
};
export const className = (id) => state.classes.find((one) => one.id === id)?.name ?? "?";
export const labelName = (ids) => ids.map(className).join(", ") || "no class";
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class Refusal extends Error {}

const trouble = document.querySelector("#trouble");
let unsaved = 0;
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

// One try. A Refusal has the server's own words.
export async function send(path, body, signal) {
  const headers = { "Tamis-Person": encodeURIComponent(saved.get("person")) };
  if (saved.get("token")) headers.Authorization = `Bearer ${saved.get("token")}`;
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(`api/${path}`, { method: body ? "POST" : "GET", headers, body, signal });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const refusal = new Refusal(error ?? `The server failed (${response.status}). Its terminal says why.`);
  throw Object.assign(refusal, { passing: [502, 503, 504].includes(response.status) });
}

// Tries until there is an answer, and says so meanwhile.
export async function ask(path, body) {
  for (let wait = 250; ; wait = Math.min(2 * wait, 4000)) {
    try {
      const answer = await (await send(path, body, AbortSignal.timeout(20000))).json();
      if (wait > 250) trouble.hidden = true;
      Object.assign(state, answer.state);
      return answer;
    } catch (error) {
      if (error instanceof Refusal && !error.passing) {
        if (wait > 250) trouble.hidden = true;
        throw error;
      }
      const cause = error instanceof Refusal ? error.message : "The server cannot be reached.";
      const text = `${unsaved ? "Not saved yet. " : ""}${cause} Trying again…`;
      trouble.hidden = false;
      if (trouble.textContent !== text) fill(trouble, text);
      await pause(wait);
    }
  }
}

// The request has a name, so however often it is sent, it is stored once.
export async function write(path, body = {}) {
  const request = crypto.getRandomValues(new Uint32Array(4)).join("-");
  unsaved += 1;
  try {
    return await ask(path, { ...body, request, revision: state.revision });
  } finally {
    unsaved -= 1;
  }
}

// Shows each answer, and asks again while the server is working on a better one.
export async function follow(path, place, show) {
  for (;;) {
    // The server holds most of these requests for longer than this, so no answer is late by it.
    const rest = pause(400);
    const answer = await ask(path);
    if (!place.isConnected || show(answer) === false || !answer.working) return;
    await rest;
  }
}

export async function refresh() {
  Object.assign(state, await ask("state"));
}
