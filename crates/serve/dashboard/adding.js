// Adding skills: which, where and for which hosts, and then the plan.

/** @import { Destinations, Offer, Offers, Published } from "./changes.js" */
/** @import { Child } from "./types.js" */

import { carryOut } from "./actions.js";
import { get, post } from "./api.js";
import { Dialog } from "./dialog.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { folded, problemList } from "./plan.js";
import { button, code, field, muted, select } from "./widgets.js";

/** @typedef {{ source: string, names: string[], plugins: string[] }} Choice */

const SCOPES = { project: "This project", user: "Your own skills, in every project" };
const CONTROLS = { "--as": "Install as", "--routed": "Behind the router" };

/** @template T @param {T[]} items @param {(item: T) => Child} describe */
function checkboxes(items, describe) {
  const all = items.map((item) => {
    const box = h("input", { type: "checkbox" });
    return { item, box, row: h("label", "check", box, h("span", "", describe(item))) };
  });
  return { all, chosen: () => all.filter(({ box }) => box.checked).map(({ item }) => item) };
}

/** @param {string} title @param {Child[]} body */
const group = (title, ...body) =>
  h("div", { class: "choices", role: "group", "aria-label": title }, h("p", "title", title), body);

/** @param {Destinations} destinations */
function destinationFields({ scopes, hosts }) {
  const scope = select(scopes.map((one) => [one, SCOPES[one]]));
  const boxes = checkboxes(hosts, ({ name }) => name);
  const rows = (/** @type {boolean} */ isInUse) =>
    boxes.all.filter(({ item }) => (item.detected || item.skills > 0) === isInUse).map(({ row }) => row);
  const routed = h("input", { type: "checkbox" });
  const rename = h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  const body = [
    field("Add to", scope),
    group(
      "Hosts",
      h("p", "small muted", "With none chosen, those of the manifest, or else those that are detected."),
      h("div", "hosts", rows(true)),
      folded("Other hosts", h("div", "hosts", rows(false))),
    ),
    h("label", "check", routed, h("span", "", "Behind the router", muted(", where it costs a host no context"))),
    field("Install as", rename, "Another name, for one skill whose own is taken."),
  ];
  const read = () => ({
    scope: scope.value,
    hosts: boxes.chosen().map(({ id }) => id),
    routed: routed.checked,
    rename: rename.value.trim() || null,
  });
  return { body, read };
}

/**
 * Returns whether something was added.
 * @param {Dialog} dialog @param {string} title @param {Child} picker @param {() => Choice} choose It may throw.
 */
async function add(dialog, title, picker, choose) {
  const where = destinationFields(await get("view/destinations", {}));
  const question = { title, body: [picker, where.body], yes: "Show the plan" };
  const plan = () => {
    const [{ names, ...from }, { scope, ...how }] = [choose(), where.read()];
    return carryOut(dialog, "add", { action: { add: { ...from, ...how } }, scope, names }, CONTROLS);
  };
  for (;;) {
    const end = await dialog.submit(question, plan);
    if (end !== "back") return end === "applied";
  }
}

/** @param {Dialog} dialog @param {Published} skill @param {string} name What its source calls it. */
export function addPublished(dialog, { source, plugin }, name) {
  // A registry may have named a source that has other skills too.
  const choice = { source, names: plugin ? [] : [name], plugins: [] };
  return add(dialog, `Add ${name}`, h("p", "", "From ", code(source)), () => choice);
}

/** @param {string} source @param {Offers} offers */
function offerPicker(source, offers) {
  const describe = (/** @type {Offer} */ { name, description }) => [
    h("strong", "", name),
    h("span", "excerpt", description),
  ];
  const [skills, plugins] = [checkboxes(offers.skills, describe), checkboxes(offers.plugins, describe)];
  const [only, other] = [...skills.all, ...plugins.all];
  if (only && !other) only.box.checked = true;
  const toggle = () => {
    const isAll = skills.all.every(({ box }) => box.checked);
    for (const { box } of skills.all) box.checked = !isAll;
  };
  const list = (/** @type {typeof skills} */ { all }) =>
    h(
      "div",
      "offers",
      all.map(({ row }) => row),
    );
  const unreadable = offers.problems.length;
  const body = [
    h("p", "", "From ", code(source)),
    skills.all.length > 0 && group("Skills", list(skills), skills.all.length > 1 && button("All or none", toggle)),
    plugins.all.length > 0 && group("Whole plugins", list(plugins)),
    unreadable > 0 && folded(`${count(unreadable, "skill")} cannot be added`, problemList(offers.problems, {})),
  ];
  const choose = () => {
    const names = (/** @type {typeof skills} */ boxes) => boxes.chosen().map(({ name }) => name);
    if (names(skills).length + names(plugins).length === 0) throw new Error("choose what to add");
    return { source, names: names(skills), plugins: names(plugins) };
  };
  return { body, choose };
}

export function addFromSource() {
  const typed = h("input", { required: true, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  const help = ["A repository such as ", code("anthropics/skills"), ", a URL, an archive or a folder."];
  const question = { title: "Add from a source", body: field("Source", typed, help), yes: "Continue" };
  return Dialog.during((dialog) =>
    dialog.submit(question, async () => {
      const source = typed.value.trim();
      dialog.wait("Reading the source…");
      /** @type {Offers | null} */
      const offers = await dialog.approved((approve) => post("view/discover/offers", { source, approve }));
      const picker = offers && offerPicker(source, offers);
      return picker && add(dialog, "What to add, and where", picker.body, picker.choose);
    }),
  );
}
