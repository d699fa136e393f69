// Asks before a change: first what the dashboard needs to know, then whatever the terminal would ask.

/** @import { Child, Question } from "./types.js" */

import { Refusal } from "./api.js";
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

/** @param {HTMLDialogElement} dialog @param {Question} question @param {unknown} [error] @returns {Promise<boolean>} */
function ask(dialog, { title, body, yes, isGrave }, error) {
  return new Promise((resolve) => {
    const agree = () => {
      controls.disabled = true;
      resolve(true);
    };
    const head = h("h2", { id: "question" }, title);
    const submit = h("button", isGrave ? "primary grave" : "primary", yes);
    const actions = h(
      "div",
      "actions",
      button("Cancel", () => resolve(false)),
      submit,
    );
    const controls = h("fieldset", "", head, h("div", "body", error ? failure(error) : null, body), actions);
    dropStrayClicks(controls, submit);
    fill(dialog, form({}, agree, controls));
    dialog.onclose = () => resolve(false);
    if (!dialog.open) dialog.showModal();
    // Never on the button that agrees, which a key that is still held down would press.
    const input = dialog.querySelector("input");
    if (input) input.focus();
    else land(head);
  });
}

/**
 * Sends a request until the server has every approval that it asks for. Each binds to the digest of what was shown.
 * @template T
 * @param {HTMLDialogElement} dialog @param {Child} recap @param {(approve: string[]) => Promise<T>} send
 */
async function approved(dialog, recap, send) {
  const digests = [];
  for (;;) {
    try {
      return await send(digests);
    } catch (error) {
      if (!(error instanceof Refusal && error.approval)) throw error;
      if (!(await ask(dialog, approvalQuestion(error.approval, recap, error.code === "stale_plan")))) return null;
      digests.push(error.approval.digest);
    }
  }
}

/**
 * An error leads back to `question`, with what was typed still in it.
 * @template T
 * @param {Question} question @param {(approve: string[]) => Promise<T>} send
 * @returns {Promise<T | null>} The server's answer, or null after a no.
 */
export async function change(question, send) {
  const dialog = h("dialog", { "aria-labelledby": "question" });
  const close = () => dialog.close();
  document.body.append(dialog);
  addEventListener("hashchange", close);
  try {
    let error;
    while (await ask(dialog, question, error)) {
      try {
        return await approved(dialog, question.recap?.(), send);
      } catch (refusal) {
        error = refusal;
      }
    }
    return null;
  } finally {
    removeEventListener("hashchange", close);
    close();
    dialog.remove();
  }
}
