// Rollouts, and steering them.

import { h } from "../dom.js";
import { estate } from "../estate.js";
import { propose } from "../forms/dialog.js";
import { Remote, post } from "../http.js";
import { href } from "../router.js";
import { holds } from "../session.js";
import { forecast } from "../ui/changes.js";
import { icon } from "../ui/icons.js";
import { button, card, empty, facts, link, loaded, note, pageHead } from "../ui/parts.js";
import { ONGOING, ROLLOUTS, TARGETS, badge, explain, legend, spelled } from "../ui/states.js";
import { stacked, table } from "../ui/table.js";
import { capital, counted, person, prose, when } from "../ui/words.js";

/** @type {Dictionary<{meaning: string, states: string[]}>} */
const ORDERS = {
  pause: { meaning: "No more systems move until it is resumed.", states: ["Running", "Waiting"] },
  resume: { meaning: "It goes on, and accepts the failures so far.", states: ["Paused", "Halted"] },
  skip: { meaning: "It goes on without what it waits for.", states: ["Waiting"] },
  abort: { meaning: "It ends, and each system stays as it is.", states: ONGOING },
  undo: {
    meaning: "Each system that it has moved goes back.",
    states: ["Running", "Waiting", "Paused", "Halted", "Completed", "Aborted", "Superseded"],
  },
  confirm: { meaning: "The rollout may move this system, though that loses protected data.", states: [] },
};

/** @param {string} name @param {string} order @param {Target} [target] */
function steer(name, order, target) {
  propose({
    title: `${capital(order)} ${target ? `${target.system} in ` : ""}${name}`,
    intro: ORDERS[order].meaning,
    action: capital(order),
    success: `Done: ${order} ${target?.system ?? name}`,
    isDangerous: order === "abort" || order === "undo",
    losses: order === "confirm" ? target?.losses : undefined,
    send: (options) => post(`rollouts/${name}/${order}`, { system: target?.system, options }),
  });
}

/** @param {Rollout} rollout */
function goalOf({ goal }) {
  if (goal === "reimage") return "new images for outdated VMs";
  return "version" in goal ? goal.version : `the new settings of ${goal.environment}`;
}

/** @param {Rollout} rollout */
function progress({ counts }) {
  const states = Object.keys(TARGETS).filter((state) => counts[state]);
  const all = states.reduce((sum, state) => sum + counts[state], 0);
  let before = 0;
  const parts = states.map((state) => {
    const part = h("rect", {
      key: state,
      class: explain(TARGETS, state)[0],
      x: `${(100 * before) / all}%`,
      width: `${(100 * counts[state]) / all}%`,
      height: 8,
    });
    before += counts[state];
    return part;
  });
  const tally = states.map((state) => `${counts[state]} ${spelled(state).toLowerCase()}`).join(", ");
  return h("div.progress", h("svg", { "aria-hidden": true, height: 8 }, parts), h("span.second", tally));
}

/** @returns {import("../router.js").Page} */
export function rolloutsPage() {
  const list = () =>
    table(
      "Rollouts",
      estate.rollouts.toSorted((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt)),
      (it) => it.metadata.name,
      {
        Rollout: (it) => stacked(link("rollouts", it.metadata.name), `to ${goalOf(it)}`),
        State: (it) => badge(ROLLOUTS, it.state),
        Systems: progress,
        "Waves done": (it) => `${it.wavesDone} of ${it.waves.length}`,
        Started: (it) => stacked(when(it.startedAt), `by ${person(it.by)}`),
      },
    );
  const nothing =
    "One starts when a version is published that systems follow, or when you roll a version out from its page in the catalogue.";
  const view = () => [
    pageHead({
      title: "Rollouts",
      lead: "A rollout takes one change through many systems: a canary first, then waves that must each stay healthy.",
    }),
    estate.rollouts.length > 0
      ? [h("div.card", list()), legend("What do the states mean?", ROLLOUTS)]
      : empty("rollout", "No rollouts", nothing),
  ];
  return { title: "Rollouts", view };
}

/** @param {Rollout} rollout */
function wavesView({ waves, wavesDone, state }) {
  const steps = waves.map(({ systems, canary, pause }, index) => {
    const isNext = index === wavesDone && ONGOING.includes(state);
    const [tone, standing] =
      index < wavesDone
        ? /** @type {const} */ (["good", "done"])
        : isNext
          ? [explain(ROLLOUTS, state)[0], spelled(state).toLowerCase()]
          : /** @type {const} */ (["idle", "not begun"]);
    const about = [counted(systems, "system"), standing, pause && index >= wavesDone && "then a pause"]
      .filter(Boolean)
      .join(" · ");
    return h("li", { class: tone }, icon(tone), h("div", stacked(canary ? "Canary" : `Wave ${index + 1}`, about)));
  });
  return h("ol.waves", steps);
}

/** @param {Rollout} rollout */
function targetsCard({ metadata: { name }, state, systems = [] }) {
  /** @param {Target} it */
  const orders = (it) => {
    const offered = { NeedsConsent: ["confirm", "skip"], Stalled: ["skip"] }[it.state] ?? [];
    const may = ONGOING.includes(state) && holds("developer", it.system.split("/")[0]);
    return (
      may &&
      offered.map((order) =>
        button(capital(order), () => steer(name, order, it), { look: "small", name: `${capital(order)} ${it.system}` }),
      )
    );
  };
  const rows = table("Systems", systems, (it) => it.system, {
    System: (it) => h("div.first", link("systems", it.system)),
    Wave: (it) => it.wave ?? "–",
    State: (it) => badge(TARGETS, it.state),
    Detail: (it) =>
      h(
        "div.actions",
        h("span", prose(capital(it.message))),
        it.approval && link("approvals", it.approval),
        orders(it),
      ),
  });
  const hint = "Of groups in which you have no role, you see only the counts.";
  return card("Systems", { hint }, systems.length > 0 ? rows : h("p.nothing", "None of them is in your groups."));
}

/** @param {string} name @returns {import("../router.js").Page} */
export function rolloutPage(name) {
  /** @type {Remote<Rollout>} */
  const remote = new Remote();

  /** @param {Rollout} rollout */
  function body(rollout) {
    const [tone, meaning] = explain(ROLLOUTS, rollout.state);
    const about = facts([
      ["Started", [when(rollout.startedAt), ` by ${person(rollout.by)}`]],
      ["Ended", rollout.endedAt && when(rollout.endedAt)],
      ["Reason", rollout.reason],
      ["Forecast", forecast(rollout)],
    ]);
    return [
      h(
        "div.phase",
        { role: "status" },
        note(tone, [h("strong", meaning), rollout.message && h("p", prose(capital(rollout.message)))]),
      ),
      h(
        "div.columns",
        card("Progress", {}, h("div.fields", progress(rollout), wavesView(rollout))),
        card("About", {}, about),
      ),
      targetsCard(rollout),
      legend("What do a system's states mean?", TARGETS),
    ];
  }

  const view = () => {
    const rollout = remote.of(`rollouts/${name}`, estate.stamps.rollouts).value;
    const orders = Object.keys(ORDERS).filter((order) => rollout && ORDERS[order].states.includes(rollout.state));
    const head = pageHead({
      title: name,
      trail: [["Rollouts", href("rollouts")]],
      beside: rollout && badge(ROLLOUTS, rollout.state),
      lead: rollout && `It moves systems to ${goalOf(rollout)}.`,
      actions: orders.map((order) =>
        button(capital(order), () => steer(name, order), { look: order === "resume" ? "primary" : undefined }),
      ),
    });
    return [head, loaded(remote, body)];
  };
  return { title: name, view };
}
