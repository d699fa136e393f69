// The start of a list that may be long, as the overview shows each.

/** @import { Child, Excerpt } from "./types.js" */

import { h } from "./dom.js";
import { whole } from "./format.js";
import { badge, card, inBatches, prose } from "./widgets.js";

const FIRST_ITEMS = 5;

/**
 * @template T
 * @param {Excerpt<T>} items @param {(item: T) => HTMLElement} draw @param {string} none What to say if there are none.
 * @param {Child} rest Where the ones are that the server has not sent.
 */
export function listOf({ all, first }, draw, none, rest) {
  if (all === 0) return h("p", "clear", badge("good", "None"), " ", prose(none));
  const list = h("ul", "rows");
  const more = inBatches(list, first, draw, FIRST_ITEMS);
  return card(list, more, all > first.length && h("p", "small muted", `${whole(all - first.length)} more: `, rest));
}
