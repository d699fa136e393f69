// What the catalog costs each host in context: estimated at once, and measured on request.

/** @import { Checkup, Host, Session } from "./types.js" */

import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { count, size, whole } from "./format.js";
import { badge, bar, inBatches, muted, prose, section, sentence, slowButton } from "./widgets.js";

const BYTES_A_TOKEN = 4;
const FIRST_HOSTS = 8;

/** @param {Checkup["hosts"][number] | undefined} checked */
function measurement(checked) {
  if (checked?.catalog_bytes == null) return h("p", "measured muted", "Not measured: it could not be started here.");
  const { catalog_bytes: bytes, troubles } = checked;
  return [
    h(
      "p",
      "measured",
      `Measured: ${size(bytes)}, or about ${count(bytes / BYTES_A_TOKEN, "token")}, with its own skills.`,
    ),
    troubles.map(({ cause, cure }) => h("p", "small muted", sentence(cause), cure && [" ", sentence(cure)])),
  ];
}

/** @param {Host} host @param {number} most @param {Checkup | null} checkup */
function hostCard({ id, name, skills, routed, is_connected, catalog_bytes }, most, checkup) {
  const isCutOff = routed > 0 && !is_connected;
  return h(
    "li",
    "card",
    h("div", "spread", h("h3", "", name), is_connected && badge("info", "Connected")),
    h("p", "", h("span", "value", `≈ ${whole(catalog_bytes / BYTES_A_TOKEN)}`), muted(" tokens")),
    bar(catalog_bytes / most),
    h(
      "p",
      "small muted",
      count(skills - routed, "skill"),
      " listed",
      routed > 0 && `, and ${whole(routed)} routed at no cost`,
    ),
    isCutOff && h("p", "small warn", prose(`It reaches no routed skill until \`skillhold connect -a ${id}\`.`)),
    checkup && measurement(checkup.hosts.find((one) => one.host === id)),
  );
}

/** @param {Host[]} hosts @param {Session} session */
export function costs(hosts, session) {
  const [cards, trouble] = [h("div", { "aria-live": "polite" }), h("div")];
  const note = "What each host adds to every request, estimated from names and descriptions.";
  const most = Math.max(1, ...hosts.map((host) => host.catalog_bytes));
  const draw = (/** @type {Checkup | null} */ checkup) => {
    const list = h("ul", "hosts");
    const more = inBatches(list, hosts, (host) => hostCard(host, most, checkup), FIRST_HOSTS);
    fill(cards, list, h("p", "small muted", note), more);
  };
  const measure = async () => draw(await post("view/measure", {}));
  draw(null);
  const aside = session.mode === "local" && slowButton("Measure", "Starting the hosts…", trouble, measure);
  return section("Cost in context", aside, trouble, cards);
}
