import { isCommand } from "../core/drafts.js";
import { word } from "./dom.js";

const PATIENCE = 45_000;
const READ_PATIENCE = 10_000;

/** The server's word that nothing was changed. Its message is shown whatever the code. */
export class Refusal extends Error {
  /** @param {{code: string, message: string}} body */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/**
 * Rejects with a Refusal, or with another error if we cannot tell what happened.
 * @param {"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} url
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function call(method, url, body, signal = AbortSignal.timeout(method === "GET" ? READ_PATIENCE : PATIENCE)) {
  const isForm = body instanceof FormData;
  const response = await fetch(url, {
    method,
    headers: { "X-CSRFToken": document.body.dataset.csrf ?? "", ...(!isForm && { "Content-Type": "application/json" }) },
    body: isForm ? body : body && JSON.stringify(body),
    signal,
  });
  const answer = await response.json();
  if (response.status === 401) reload(); // which leads to the sign-in page, and from there back here
  if (response.ok) return answer;
  throw typeof answer.code === "string" ? new Refusal(answer) : new Error(response.statusText);
}

let reloading = false;

/** Once, since each call would begin the load again. */
export function reload() {
  if (!reloading) location.reload();
  reloading = true;
}

/** A browser does not say why a socket was refused. If we are signed out, any read finds out. */
export function checkSignedIn() {
  return call("GET", "/api/v1/chats?limit=1").catch(() => null);
}

/**
 * The answer that an operation got, or null if it has not taken effect. Asking is a read.
 * @param {string} opId
 */
export async function answerTo(opId) {
  try {
    return await call("GET", `/api/v1/operations/${opId}`);
  } catch (error) {
    if (error instanceof Refusal && error.code === "not_found") return null;
    throw error;
  }
}

/** @param {unknown} error */
export function complaintOf(error) {
  return error instanceof Refusal ? error : { code: "unreachable", message: word("unreachable") };
}

/** A UUID's worth of hex. `crypto.randomUUID` is missing over plain HTTP. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/**
 * Resolves with the answer, or with a Refusal.
 * @param {string} url
 * @param {import("../core/outbox.js").Prompt} prompt
 * @param {object} more
 */
function post(url, { opId, text, attachments }, more) {
  const elements = attachments.flatMap(({ element }) => element ?? []);
  const body = { op_id: opId, text, attachments: attachments.flatMap(({ id, element }) => (element ? [] : id)), elements, ...more };
  return call("POST", url, body).catch((error) => (error instanceof Refusal ? error : Promise.reject(error)));
}

/** @type {import("../core/outbox.js").Server} */
export const promptServer = {
  async send({ chat, epoch, viewing }, prompt) {
    const [route, text] = isCommand(prompt.text) ? ["commands", prompt.text.slice(1)] : ["messages", prompt.text];
    const answer = await post(`/api/v1/chats/${chat}/${route}`, prompt, { text, epoch, viewing });
    // "deleted" says that an earlier copy was accepted, and has gone with its chat.
    return answer instanceof Refusal && answer.code !== "deleted" ? answer : null;
  },
  start: ({ repository, body }, prompt) => post(`/api/v1/repos/${repository}/work`, prompt, { ...body, remember: true }),
  knows: async (opId) => (await answerTo(opId)) ?? false,
};
