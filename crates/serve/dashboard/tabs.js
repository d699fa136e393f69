// The parts of a page. Each has an address, so they are links.

/** @import { Tab, Visit } from "./types.js" */

import { address } from "./address.js";
import { fill, h } from "./dom.js";
import { whole } from "./format.js";
import { failure } from "./widgets.js";

/** @param {string[]} path @param {[Tab, ...Tab[]]} all @param {Visit} first */
export async function tabs(path, all, first) {
  const links = all.map(({ id, label, count }, at) => {
    const href = address(path, { tab: at > 0 ? id : null });
    return h("a", { href, id: `tab-${id}` }, label, count ? [" ", h("span", "count", whole(count))] : null);
  });
  const panel = h("div", "panel");
  const update = async (/** @type {Visit} */ visit) => {
    const chosen = all.find((tab) => tab.id === visit.query.get("tab")) ?? all[0];
    const content = await Promise.resolve(chosen.show(visit)).catch(failure);
    visit.signal.throwIfAborted();
    for (const [at, link] of links.entries()) link.ariaCurrent = all[at] === chosen ? "page" : null;
    fill(panel, content);
  };
  await update(first);
  return { content: [h("nav", { class: "tabs", "aria-label": "Parts of this page" }, links), panel], update };
}
