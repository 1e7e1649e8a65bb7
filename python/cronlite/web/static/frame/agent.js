// Requests to the agent. The credential goes in a header and is kept in localStorage, which belongs
// to this origin alone. A cookie would also be sent to every other port of the host.

import { address } from "./router.js";

const CREDENTIAL = "cronlite.credential";

export class Refusal extends Error {
  /** `status` is 0 when the agent could not be reached. */
  constructor(status, problem) {
    super(problem.detail ?? problem.title);
    this.status = status;
    this.problem = problem;
  }
}

/** Rethrows a fetch that failed or was cut off, which is a TypeError, as the agent's absence. */
export function unanswered(error) {
  if (!(error instanceof TypeError)) throw error;
  throw new Refusal(0, { detail: "The agent does not answer." });
}

export async function request(path, { body, signal } = {}) {
  const credential = localStorage.getItem(CREDENTIAL);
  const headers = credential ? { Authorization: `Bearer ${credential}` } : {};
  const sending = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { ...headers, "Content-Type": "application/json" },
  };
  const options = { headers, signal, credentials: "omit", ...sending };
  const response = await fetch(path, options).catch(unanswered);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ title: response.statusText }));
  throw new Refusal(response.status, problem);
}

export async function get(path, query) {
  return (await request(address(`/api/v1${path}`, query))).json().catch(unanswered);
}

export async function post(path, body = {}) {
  return (await request(`/api/v1${path}`, { body })).json().catch(unanswered);
}

export function hasCredential() {
  return localStorage.getItem(CREDENTIAL) !== null;
}

export async function logIn(code) {
  const { credential } = await (await request("/web/login", { body: { code } })).json();
  localStorage.setItem(CREDENTIAL, credential);
}

export async function logOut() {
  try {
    await request("/web/logout", { body: {} });
  } finally {
    localStorage.removeItem(CREDENTIAL);
  }
}
