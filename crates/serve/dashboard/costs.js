// What the catalog costs each host in context: estimated at once, and measured on request.

/** @import { Checkup, Host, Session } from "./types.js" */

import { skillLink } from "./address.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { count, size, tokens, whole } from "./format.js";
import { badge, bar, inBatches, joined, keptPart, section, sentence, slowButton } from "./widgets.js";

const FIRST_HOSTS = 12;
const MOST_NAMED = 5;

/** @param {Checkup["hosts"][number]["troubles"][number]} trouble */
function troubleLine({ cause, cure, skills }) {
  const rest = skills.length > MOST_NAMED && `and ${whole(skills.length - MOST_NAMED)} more`;
  const names = skills.length > 0 && [
    joined([...skills.slice(0, MOST_NAMED).map((name) => skillLink(name)), rest]),
    ": ",
  ];
  return h("p", "small muted", names, sentence(cause), cure && [" ", sentence(cure)]);
}

/** @param {Checkup["hosts"][number] | undefined} checked */
function measurement(checked) {
  const bytes = checked?.catalog_bytes;
  const figure =
    bytes == null
      ? h("p", "measured muted", "Not measured: it could not be started here.")
      : h("p", "measured", `Measured: ${size(bytes)}, or about ${tokens(bytes)}.`);
  return [figure, checked?.troubles.map(troubleLine)];
}

/** @param {Host} host @param {number} most @param {Checkup | null} checkup */
function hostCard({ id, name, listed, routed, is_connected, advice, crowding, catalog_bytes }, most, checkup) {
  const [amount, unit] = tokens(catalog_bytes).split(" ");
  return h(
    "li",
    "card",
    h("div", "spread", h("h3", "", name), is_connected && badge("info", "Connected")),
    h("p", "", h("span", "value", `≈ ${amount}`), h("span", "muted", ` ${unit}`)),
    bar(catalog_bytes / most),
    h("p", "small muted", count(listed, "skill"), " listed", routed > 0 && `, and ${whole(routed)} routed at no cost`),
    [advice, crowding].map((warning) => warning && h("p", "small warn", sentence(warning))),
    checkup && measurement(checkup.hosts.find((one) => one.host === id)),
  );
}

/** A measurement stays until the hosts' skills change. @param {Session} session */
export function costs(session) {
  const [cards, trouble] = [keptPart({ "aria-live": "polite" }), h("div")];
  const note =
    "What each host's list of skills adds to every request, with its own, estimated by its default settings.";
  /** @type {{ hosts: Host[], checkup: Checkup | null }} */
  let shown = { hosts: [], checkup: null };
  const draw = (
    /** @type {Host[]} */ hosts,
    checkup = JSON.stringify(hosts) === JSON.stringify(shown.hosts) ? shown.checkup : null,
  ) => {
    shown = { hosts, checkup };
    const [list, most] = [h("ul", "hosts"), Math.max(1, ...hosts.map((host) => host.catalog_bytes))];
    const more = inBatches(list, hosts, (host) => hostCard(host, most, checkup), FIRST_HOSTS);
    cards.show(list, h("p", "small muted", note), more);
  };
  const measure = async () => {
    const checkup = await post("view/measure", {});
    draw(shown.hosts, checkup);
  };
  const aside = session.mode === "local" && slowButton("Measure", "Starting the hosts…", trouble, measure);
  return { element: section("Cost in context", aside, trouble, cards.element), draw };
}
