// What the login may do. It only decides which buttons show; the agent checks every request.

import { request, unanswered } from "./agent.js";

let rights = { role: null, operated: [] };

export async function learnRights() {
  rights = await (await request("/web/rights")).json().catch(unanswered);
}

export function mayOperate(job) {
  return ["operate", "owner"].includes(rights.role) || rights.operated.includes(job);
}

/** Whether an action may spread to other jobs, some of which the login might not even see. */
export function mayOperateAll() {
  return mayOperate(null);
}
