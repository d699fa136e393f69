// Loads the page anew when what it shows has changed on the server.

/** @import { Stamps } from "./types.js" */

import { get } from "./api.js";

const EVERY_MILLISECONDS = 1500;
/** The server is left alone for this many times as long as it has last taken. */
const REST_FACTOR = 10;

/** Loading anew would take away what the reader is in the middle of. */
const isBusy = () =>
  document.querySelector("dialog, [aria-busy], :is(input, select):not(#search, [type=checkbox]):focus") !== null ||
  getSelection()?.isCollapsed === false;

/**
 * Runs for as long as the tab is open.
 * @param {() => keyof Stamps | undefined} followed What the present page rests on. @param {() => Promise<unknown>} reload
 * @param {() => void} onAway It is called each time that the server does not answer.
 */
export async function follow(followed, reload, onAway) {
  // At first nothing is known, so the page is loaded once more in case it has changed already.
  /** @type {Partial<Stamps>} */
  const seen = {};
  for (let taken = 0; ; ) {
    await new Promise((resolve) => setTimeout(resolve, Math.max(EVERY_MILLISECONDS, taken * REST_FACTOR)));
    const start = performance.now();
    if (followed() && !document.hidden) {
      // A server that is away may come back. A refused token signs the reader out.
      const now = /** @type {Stamps | null} */ (await get("view/stamps", {}).catch(() => null));
      const part = followed();
      if (!now && part) onAway();
      if (now && part && now[part] !== seen[part] && !isBusy()) {
        seen[part] = now[part];
        await reload();
      }
    }
    taken = performance.now() - start;
  }
}
