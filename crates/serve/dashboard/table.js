// Tables. In a narrow window each row becomes a block, whose cells carry their column's title.

/** @import { Child } from "./types.js" */

import { h } from "./dom.js";
import { inBatches } from "./widgets.js";

const BATCH = 50;

/**
 * The first column names its row.
 * @template T
 * @param {string} name
 * @param {T[]} rows
 * @param {[title: string, cell: (row: T) => Child, kind?: string][]} columns
 * @param {string} layout `grid` stays a table however narrow the window is, and `tiles` is blocks however wide.
 */
export function table(name, rows, columns, layout = "stacks") {
  const titles = columns.map(([title, , kind]) =>
    h("th", { scope: "col", class: kind }, kind === "action" ? h("span", "spoken", title) : title),
  );
  const draw = (/** @type {T} */ row) => {
    const cells = columns.map(([title, cell, kind], at) => {
      if (at === 0) return h("th", { scope: "row", class: kind }, cell(row));
      const content = cell(row);
      return h("td", { class: kind, "data-title": title }, content === 0 || content ? h("div", "", content) : null);
    });
    return h("tr", "", cells);
  };
  const body = h("tbody");
  const more = inBatches(body, rows, draw, BATCH);
  const whole = h("table", { class: layout, "aria-label": name }, h("thead", "", h("tr", "", titles)), body);
  return h("div", "table", h("div", "scrolls", whole), more);
}
