// Draws layers of boxes and the lines between them: from left to right, or in a narrow window from the top down.

/** @import { Layer, Layout, Place } from "./types.js" */

import { svg, visible } from "./dom.js";

const LETTER_WIDTH = 6.6;
const LINE_HEIGHT = 15;
const PADDING = 8;

/** @type {Layout} */
export const ACROSS = {
  name: "across",
  room: 5,
  size: (layers, most) => [layers * 232 - 48, most * 72 + 44],
  box: (layer, at, count, most) => ({ x: layer * 232, y: 30 + (at + (most - count) / 2) * 72, width: 184, height: 62 }),
  caption: (layer) => ({ x: layer * 232, y: 14 }),
  rest: (layer, most) => ({ x: layer * 232, y: most * 72 + 38 }),
  line(from, to) {
    const [x, y, endY] = [from.x + from.width, from.y + from.height / 2, to.y + to.height / 2];
    return `M${x} ${y}C${(x + to.x) / 2} ${y} ${(x + to.x) / 2} ${endY} ${to.x} ${endY}`;
  },
};

/** @type {Layout} */
export const DOWN = {
  name: "down",
  room: 2,
  size: (layers) => [320, layers * 116 - 28],
  box: (layer, at, count) => ({ x: at * 164, y: 24 + layer * 116, width: count > 1 ? 156 : 320, height: 62 }),
  caption: (layer) => ({ x: 0, y: 16 + layer * 116 }),
  rest: (layer) => ({ x: 320, y: 16 + layer * 116, "text-anchor": "end" }),
  line(from, to) {
    // Each ends near the middle of the picture, where no caption is.
    const inner = (/** @type {Place} */ { x, width }) => Math.min(Math.max(160, x + 16), x + width - 16);
    const [y, middle] = [from.y + from.height, (from.y + from.height + to.y) / 2];
    return `M${inner(from)} ${y}C${inner(from)} ${middle} ${inner(to)} ${middle} ${inner(to)} ${to.y}`;
  },
};

/** SVG does not wrap text. @param {string} text @param {number} width @param {number} most */
function wrapped(text, width, most) {
  const letters = Math.floor((width - 2 * PADDING) / LETTER_WIDTH);
  const lines = visible(text).match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S{${letters}}`, "gu")) ?? [];
  return lines.slice(0, most).map((line, at) => (at === most - 1 && lines.length > most ? `${line}…` : line));
}

/** @param {Layer[]} layers @param {Layout} layout @param {string} description */
export function picture(layers, layout, description) {
  const most = Math.max(...layers.map(({ boxes }) => boxes.length));
  const placed = layers.flatMap(({ boxes }, layer) =>
    boxes.map((box, at) => ({ ...box, layer, ...layout.box(layer, at, boxes.length, most) })),
  );
  const lines = placed.flatMap((from) =>
    placed
      .filter((to) => from.next.includes(to.id))
      .map((to) => svg("path", { d: layout.line(from, to), "data-from": from.id, "data-to": to.id })),
  );
  const light = (/** @type {string | null} */ id) => () => {
    for (const line of lines) line.classList.toggle("lit", line.dataset.from === id || line.dataset.to === id);
  };
  const boxes = placed.map(({ id, title, text, layer, x, y, width, height }) =>
    svg(
      "g",
      { class: `box layer-${layer}`, pointerenter: light(id), pointerleave: light(null) },
      svg("title", "", `${title} ${text}`),
      svg("rect", { x, y, width, height, rx: 8 }),
      svg("text", { class: "id", x: x + PADDING, y: y + 19 }, wrapped(title, width, 1)),
      wrapped(text, width, 2).map((line, at) => svg("text", { x: x + PADDING, y: y + 36 + at * LINE_HEIGHT }, line)),
    ),
  );
  const captions = layers.map(({ title, boxes: own, all }, layer) => {
    const { x, y, height } = layout.box(layer, 0, 1, most);
    return [
      svg("text", { class: "caption", ...layout.caption(layer) }, title),
      all > own.length &&
        svg("text", { class: "caption", ...layout.rest(layer, most) }, `and ${all - own.length} more`),
      all === 0 && svg("text", { class: "caption none", x, y: y + height / 2 }, "None is linked"),
    ];
  });
  const [width, height] = layout.size(layers.length, most);
  const own = { class: `chain ${layout.name}`, viewBox: `-1 0 ${width + 2} ${height}`, role: "img" };
  return svg("svg", { ...own, "aria-label": description }, lines, boxes, captions);
}
