// Requests to the agent. The credential goes in a header and is kept in localStorage, which belongs
// to this origin alone. A cookie would also be sent to every other port of the host.

import { address } from "./router.js";

const CREDENTIAL = "cronlite.credential";

/** A stopped agent or a stalled tunnel gives no error, so every request has this long. */
export const PATIENCE = 20_000;

export class Refusal extends Error {
  /** `status` is 0 when the agent could not be reached. */
  constructor(status, problem) {
    super(problem.detail ?? problem.title);
    this.status = status;
    this.problem = problem;
  }
}

export function noAnswer() {
  return new Refusal(0, { detail: "The agent does not answer." });
}

/** Rethrows a fetch that failed, was cut off or ran out of time as the agent's absence. */
export function unanswered(error) {
  throw error instanceof TypeError || error instanceof DOMException ? noAnswer() : error;
}

/** With a `body` it is a POST. A `signal` takes the place of the time limit. */
export async function request(path, { body, headers, signal } = {}) {
  const credential = localStorage.getItem(CREDENTIAL);
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: {
      ...headers,
      ...(credential && { Authorization: `Bearer ${credential}` }),
      ...(body && { "Content-Type": "application/json" }),
    },
    signal: signal ?? AbortSignal.timeout(PATIENCE),
    credentials: "omit",
    // Otherwise a browser holds a request back behind a stalled one for the same address.
    cache: "no-store",
  }).catch(unanswered);
  if (response.ok) return response;
  if (response.headers.has("Retry-After")) throw noAnswer();
  const problem = await response.json().catch(() => ({ title: response.statusText }));
  throw new Refusal(response.status, problem);
}

export async function requestJson(path, options) {
  return (await request(path, options)).json().catch(unanswered);
}

export function get(path, query) {
  return requestJson(address(`/api/v1${path}`, query));
}

/** A POST that changes nothing, such as a preview. What does goes through `send`. */
export function post(path, body = {}) {
  return requestJson(`/api/v1${path}`, { body });
}

/**
 * Gives a command. It keeps its key until an answer has come, over a reload too, so the agent knows
 * it if it is given again. `repeated` says that it did, and that it started nothing this time.
 */
export async function send(path, body) {
  const name = `cronlite.command ${path} ${JSON.stringify(body)}`;
  const key = sessionStorage.getItem(name) ?? crypto.randomUUID();
  sessionStorage.setItem(name, key);
  try {
    const response = await request(`/api/v1${path}`, { body, headers: { "Idempotency-Key": key } });
    const answer = await response.json().catch(unanswered);
    sessionStorage.removeItem(name);
    return { answer, repeated: response.headers.has("Cronlite-Repeated") };
  } catch (error) {
    // After any other refusal, an earlier try may still have got through.
    if ([409, 422].includes(error.status)) sessionStorage.removeItem(name);
    throw error;
  }
}

export function hasCredential() {
  return localStorage.getItem(CREDENTIAL) !== null;
}

/** The agent ends the login that this one replaces. Tabs take turns, so that none is left over. */
export function logIn(code) {
  return navigator.locks.request(CREDENTIAL, async () => {
    const { credential } = await requestJson("/web/login", { body: { code } });
    localStorage.setItem(CREDENTIAL, credential);
  });
}

/** The credential stays until the agent has ended it, since nothing else could end it later. */
export function logOut() {
  return navigator.locks.request(CREDENTIAL, async () => {
    await request("/web/logout", { body: {} }).catch((error) => {
      if (error.status !== 401) throw error;
    });
    localStorage.removeItem(CREDENTIAL);
  });
}
