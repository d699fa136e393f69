// Requests to the server, and the token that they carry.

/** @import { Approval } from "./changes.js" */
/** @import { Envelope, Problem, Query } from "./types.js" */

const TOKEN_KEY = "skillhold-token";

/** Says `unauthorized` whenever the server does not take the token. */
export const access = new EventTarget();

export class Refusal extends Error {
  /** @param {Problem} problem @param {Approval} [approval] What must be agreed to, before the request goes through. */
  constructor({ code, message, hint, file, line }, approval) {
    super(file ? `\`${file}\`${line ? `, line ${line}` : ""}: ${message}` : message);
    this.code = code;
    this.hint = hint;
    this.approval = approval;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** A header cannot hold all that can be pasted. No token has such characters. @param {string} token */
export function keepToken(token) {
  forgetToken();
  sessionStorage.setItem(TOKEN_KEY, token.replace(/[^!-~]/gu, "?"));
}

/** With all that the tab has kept for its holder, which the next person must not see. */
export const forgetToken = () => sessionStorage.clear();

/** With its `?`, and without what is empty. @param {Query} query */
export function queryString(query) {
  const text = String(
    new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, String(value)]] : []))),
  );
  return text && `?${text}`;
}

/** @param {string} path @param {RequestInit} options */
async function send(path, options) {
  const headers = new Headers(options.headers);
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`);
  const response = await fetch(path, { ...options, headers, cache: "no-store", credentials: "omit" }).catch(() => null);
  const body = await response?.json().catch(() => null);
  options.signal?.throwIfAborted();
  if (!response) {
    const hint = "see that `skillhold ui` or `skillhold serve --http` still runs, and try again";
    throw new Refusal({ code: "network", message: "the server does not answer", hint });
  }
  if (response.ok && body) return body;
  if (response.status === 401) access.dispatchEvent(new Event("unauthorized"));
  const unreadable = { code: "api", message: `the server's answer (${response.status}) cannot be read` };
  throw new Refusal(body?.error ?? body?.data?.error ?? unreadable, body?.approval);
}

/** @template T @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<T>} */
export function get(path, query, signal) {
  return send(path + queryString(query), { signal });
}

/** @template T @param {string} path @param {object} body @param {AbortSignal} [signal] @returns {Promise<T>} */
export function post(path, body, signal) {
  return send(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });
}

/** Throws the error that an envelope holds, if any. @template Data @param {Envelope<Data>} envelope */
export function opened(envelope) {
  if (envelope.data.error) throw new Refusal(envelope.data.error);
  return envelope;
}
