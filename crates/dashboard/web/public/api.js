// Calls to the dashboard's server.

import { redraw } from "./dom.js";

const KEY = "eskadra.credential";
/** The server sends a pulse every 2 s. */
const SILENCE_MS = 7000;
const RETRY_MS = 2000;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * A Kubernetes token goes with its tab. A link's key serves every tab, and dies with the server.
 * @param {string} credential
 * @param {"tab" | "browser"} reach
 */
export function keep(credential, reach) {
  forget();
  (reach === "tab" ? sessionStorage : localStorage).setItem(KEY, credential);
}

export function forget() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

export const credential = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

/**
 * @param {string} path
 * @param {unknown} [body] makes it a POST
 * @param {AbortSignal} [signal]
 */
async function send(path, body, signal) {
  const headers = new Headers(body ? { "Content-Type": "application/json" } : {});
  if (credential()) headers.set("Authorization", `Bearer ${credential()}`);
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(`api/${path}`, request).catch(() => {
    throw new Refusal(0, "the dashboard's server cannot be reached");
  });
  if (!response.ok) throw new Refusal(response.status, (await response.text()) || response.statusText);
  return response;
}

/**
 * @param {string} path
 * @param {unknown} [body] makes it a POST
 */
export const ask = async (path, body) => (await send(path, body)).json();

/** @param {unknown} error */
export const causeOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Passes on each message of a view, and connects again whenever need be, until `signal` ends it.
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @param {(message: Message) => void} take
 * @param {() => void} lose
 */
export async function follow(query, signal, take, lose) {
  while (!signal.aborted) {
    const attempt = new AbortController();
    let watchdog = setTimeout(() => attempt.abort(), 2 * SILENCE_MS);
    try {
      const response = await send(`live?${query}`, undefined, AbortSignal.any([signal, attempt.signal]));
      for await (const message of messages(response)) {
        clearTimeout(watchdog);
        watchdog = setTimeout(() => attempt.abort(), SILENCE_MS);
        if (!signal.aborted) take(message);
      }
      if (!signal.aborted) lose();
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal && error.status) take({ problem: error });
      else lose();
    } finally {
      clearTimeout(watchdog);
      attempt.abort();
    }
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}

/**
 * Not by EventSource, which cannot send a header.
 * @param {Response} response
 * @returns {AsyncGenerator<Message>}
 */
async function* messages(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
    const events = (rest + chunk.value).split("\n\n");
    rest = events.pop() ?? "";
    for (const event of events) yield JSON.parse(event.replace(/^data:/, ""));
  }
}

/**
 * Holds the answer to one question at a time, and has the page drawn when it comes.
 * @template Answer
 */
export class Lookup {
  /** @type {Answer | undefined} */
  answer;
  failure = "";
  #path = "";
  #edition = "";
  #askedAt = 0;
  #isBusy = false;

  /**
   * Asks if the path is new, if the `edition` is, or after 15 s. An older edition's answer stays meanwhile.
   * @param {string} path
   */
  want(path, edition = "") {
    const isNew = path !== this.#path;
    const age = Date.now() - this.#askedAt;
    if (isNew) [this.answer, this.failure] = [undefined, ""];
    if (isNew || (!this.#isBusy && age > (edition === this.#edition && !this.failure ? 15000 : 1500))) {
      this.#ask(path, edition);
    }
    return this;
  }

  /**
   * @param {string} path
   * @param {string} edition
   */
  async #ask(path, edition) {
    [this.#path, this.#edition, this.#isBusy] = [path, edition, true];
    const [answer, failure] = await ask(path).then(
      (found) => [found, ""],
      // What was shown stays through an outage, and goes with a refusal.
      (error) => [error.status > 0 && error.status < 500 ? undefined : this.answer, causeOf(error)],
    );
    if (path !== this.#path) return;
    [this.answer, this.failure, this.#isBusy, this.#askedAt] = [answer, failure, false, Date.now()];
    redraw();
  }
}
