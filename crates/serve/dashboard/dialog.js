// Asks before a change: first what the dashboard needs to know, then whatever the terminal would ask.

/** @import { Controls, Question, Remedy } from "./changes.js" */
/** @import { Child } from "./types.js" */

import { access, Refusal } from "./api.js";
import { approvalQuestion } from "./approval.js";
import { fill, h } from "./dom.js";
import { button, failure, form, land } from "./widgets.js";

/** How long a question is shown before a pointer can agree to it. Systems take two clicks within this for a double. */
const ARMING_MS = 500;

/**
 * A question appears where the pointer has just clicked, so the next click may not be meant for it. This drops the
 * rest of a double click however slow it is, and any press of `yes` until the question could be seen.
 * @param {HTMLElement} controls @param {HTMLElement} yes
 */
function dropStrayClicks(controls, yes) {
  let isMeant = false;
  yes.ariaDisabled = "true";
  setTimeout(() => yes.removeAttribute("aria-disabled"), ARMING_MS);
  controls.addEventListener("mousedown", ({ detail, target }) => {
    if (target === yes && yes.ariaDisabled) isMeant = false;
    else if (detail === 1) isMeant = true;
  });
  const drop = (/** @type {MouseEvent} */ event) => {
    // A key makes a click with no count.
    if (isMeant || event.detail === 0) return;
    event.preventDefault();
    event.stopPropagation();
  };
  controls.addEventListener("click", drop, { capture: true });
}

/** One dialog, through all the questions of one change. Once it is closed, every answer is a no. */
export class Dialog {
  #element = h("dialog", { "aria-labelledby": "question" });
  #isOver = false;
  /** What the reader has chosen to do about the things in a plan's way. @type {Remedy} */
  remedy = {};

  /**
   * The dialog shows once `talk` has something to say. It does not outlast its page, nor the token of its reader.
   * @template T
   * @param {(dialog: Dialog) => Promise<T>} talk
   */
  static async during(talk) {
    const dialog = new Dialog();
    const ending = new AbortController();
    const close = () => {
      dialog.#isOver = true;
      dialog.#element.close();
      dialog.#element.remove();
      ending.abort();
    };
    dialog.#element.addEventListener("close", close);
    addEventListener("hashchange", close, { signal: ending.signal });
    access.addEventListener("unauthorized", close, { signal: ending.signal });
    try {
      return await talk(dialog);
    } finally {
      close();
    }
  }

  /** @param {Question} question @param {unknown} [error] @returns {Promise<"yes" | "no" | "remedy">} */
  #pose({ title, body, yes, no = "Cancel", isGrave, controls: named }, error) {
    const dialog = this.#element;
    if (this.#isOver) return Promise.resolve("no");
    return new Promise((resolve) => {
      const agree = () => {
        controls.disabled = true;
        resolve("yes");
      };
      const remedy = (/** @type {Event} */ event) => {
        if (event instanceof CustomEvent) Object.assign(this.remedy, event.detail);
        controls.disabled = true;
        resolve("remedy");
      };
      const head = h("h2", { id: "question" }, title);
      const submit = h("button", isGrave ? "primary grave" : "primary", yes);
      const actions = h(
        "div",
        "actions",
        button(no, () => dialog.close()),
        yes && submit,
      );
      const content = h("div", "body", error ? failure(error, named) : null, body);
      const controls = h("fieldset", { remedy }, head, content, actions);
      dropStrayClicks(controls, submit);
      fill(dialog, form({}, agree, controls));
      dialog.onclose = () => resolve("no");
      if (!dialog.open) document.body.appendChild(dialog).showModal();
      // Never on the button that agrees, which a key that is still held down would press.
      const input = dialog.querySelector("input");
      if (input?.type === "text") input.focus({ preventScroll: Boolean(error) });
      else land(head);
    });
  }

  /** Whether the reader has agreed. @param {Question} question @param {unknown} [error] */
  async ask(question, error) {
    return (await this.#pose(question, error)) === "yes";
  }

  /** Says how a change has ended. @param {Question} outcome */
  tell(outcome) {
    return this.#pose({ no: "Close", ...outcome });
  }

  /** Says what the server is busy with, which may take as long as a download. @param {string} title */
  wait(title) {
    this.#pose({ title, body: h("progress", { "aria-labelledby": "question" }) });
  }

  /** Whether there is nobody left to tell. */
  get isOver() {
    return this.#isOver;
  }

  /**
   * Sends a request until the server has every approval that it asks for. Each binds to the digest of what was shown.
   * @template T
   * @param {(approve: string[]) => Promise<T>} send @param {{ recap?: Child, controls?: Controls }} setting
   * @returns {Promise<T | null>} The server's answer, or null after a no.
   */
  async approved(send, setting = {}) {
    for (let digests = []; ; ) {
      try {
        return await send(digests);
      } catch (error) {
        if (!(error instanceof Refusal && error.approval)) throw error;
        const answer = await this.#pose(approvalQuestion(error.approval, setting, error.code === "stale_plan"));
        if (answer === "no") return null;
        if (answer === "yes") digests.push(error.approval.digest);
        else digests = [];
      }
    }
  }

  /**
   * Asks `question`, and then does `work`. An error leads back to the question, with what was typed still in it.
   * @template T
   * @param {Question} question @param {() => Promise<T>} work
   */
  async submit(question, work) {
    for (let error; await this.ask(question, error); ) {
      try {
        return await work();
      } catch (refusal) {
        error = refusal;
      }
    }
    return null;
  }
}

/**
 * A change that starts with a question, and takes one request.
 * @template T
 * @param {Question} question @param {(approve: string[]) => Promise<T>} send
 * @returns {Promise<T | null>} The server's answer, or null after a no.
 */
export function change(question, send) {
  return Dialog.during((dialog) => dialog.submit(question, () => dialog.approved(send, { recap: question.recap?.() })));
}

/** What has happened, with all that the server had to say of it. @param {string} text @param {{ notices?: string[] }} answer */
export const withNotices = (text, { notices = [] }) => [text, ...notices].join("; ");
