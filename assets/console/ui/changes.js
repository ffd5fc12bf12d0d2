// What a change does, or would do.

import { h } from "../dom.js";
import { icon } from "./icons.js";
import { note } from "./parts.js";
import { IMPACTS, badge } from "./states.js";
import { capital, counted, plain, prose, shortType } from "./words.js";

/** @type {Dictionary<string>} */
const FATES = {
  created: "will be created",
  configured: "will change",
  unchanged: "stays as it is",
  deleting: "will be deleted",
  deleted: "will be deleted",
};
const EFFECTS = { add: ["good", "+"], change: ["busy", "~"], replace: ["warn", "±"], remove: ["bad", "−"] };

/** @param {Json} before @param {Json} after */
function fromTo(before, after) {
  return h(
    "span.from-to",
    before !== null && h("del", h("span.unseen", "from "), plain(before)),
    before !== null && after !== null && h("span", { "aria-hidden": true }, "→"),
    after !== null && h("ins", h("span.unseen", " to "), plain(after)),
  );
}

/** @param {Change[]} changes `found` is the old value. */
export function differences(changes) {
  const breakable = (/** @type {string} */ path) => path.split(/(?=\.)/).map((part) => [h("wbr"), part]);
  const row = (/** @type {Change} */ it) => [
    h("dt", breakable([it.resource, it.field].join(" ").trim())),
    h("dd", fromTo(it.found, it.wanted)),
  ];
  return h("dl.differences", changes.map(row));
}

/** @param {ComponentChange} component */
function componentChange({ name, offer, effect, impact, changes, needsConsent }) {
  const [tone, sign] = EFFECTS[effect];
  const head = h(
    "div.head",
    h("span.sign", { class: tone, "aria-hidden": true }, sign),
    h("strong", h("span.unseen", `${effect} `), name),
    h("span.hint", shortType(offer)),
    needsConsent && h("span.badge.bad", icon("lock"), "Protected"),
    impact && badge(IMPACTS, impact),
  );
  if (changes.length === 0 || effect === "remove") return h("li", { key: name }, head);
  const settings = h("details", h("summary", counted(changes.length, "setting")), differences(changes));
  return h("li", { key: name }, head, effect === "add" ? settings : differences(changes));
}

/** @param {ComponentChange[]} [components] */
export const componentChanges = (components = []) =>
  components.length > 0 && h("ul.changes", components.map(componentChange));

/** @param {Rollout} rollout */
export function forecast({ preview, waves }) {
  /** @type {[number, string][]} */
  const parts = [
    [preview.change, "would change"],
    [preview.restart, "would restart"],
    [preview.replace, "would have a component replaced"],
    [preview.loseData, "would lose data"],
    [preview.blocked, "cannot take it"],
  ];
  const effects = parts.filter(([count]) => count > 0).map(([count, what]) => `${count} ${what}`);
  return `${counted(preview.systems, "system")} in ${counted(waves.length, "wave")}: ${effects.join(", ") || "no component would change"}.`;
}

/** @param {Outcome[]} outcomes */
export function preview(outcomes) {
  return outcomes.map(({ kind, name, verb, components, warnings = [], rollout }) =>
    h(
      "div.outcome",
      { key: name },
      h("p", kind === "LiveSystem" ? "System" : kind, " ", h("strong", name), ` ${FATES[verb] ?? verb}.`),
      rollout && verb === "created" && h("p.hint", forecast(rollout)),
      warnings.map((warning) => note("warn", prose(capital(warning)))),
      componentChanges(components),
    ),
  );
}
