// What each state means, and how it looks.

import { h } from "../dom.js";
import { icon } from "./icons.js";
import { capital } from "./words.js";

/**
 * @typedef {"good" | "busy" | "idle" | "warn" | "bad"} Tone
 * @typedef {Dictionary<[Tone, string]>} States
 */

/** @type {States} */
export const PHASES = {
  Ready: ["good", "Everything is as defined, and healthy."],
  Progressing: ["busy", "The agent is carrying out a change."],
  Pending: ["idle", "It is accepted, and waits for an agent or for something that it depends on."],
  Drifted: ["warn", "Something was changed by hand, and has not been put back yet."],
  Failed: ["bad", "The agent could not make it as defined."],
  Unknown: ["warn", "Its agent is silent, so nobody can tell. It may well be running."],
  Deleting: ["busy", "Its resources are being removed."],
};

/** @type {States} */
export const DRIFT = {
  open: ["warn", "It still differs from the definition."],
  contested: ["bad", "Something keeps changing it back after each repair."],
  repaired: ["good", "The agent has put it back."],
  copy: ["idle", "Someone copied a managed resource. The copy is left alone."],
  orphan: ["idle", "It bears fractald's mark, but no system owns it. It is left alone."],
};

/** @type {States} */
export const ROLLOUTS = {
  Running: ["busy", "It is moving systems, or watching those that it has moved."],
  Waiting: ["idle", "It goes on by itself once it has an approval, a consent or an agent."],
  Paused: ["warn", "No more systems move until someone resumes it."],
  Halted: ["bad", "A failure or a rejection stopped it. Resume it, abort it or undo it."],
  RollingBack: ["busy", "The systems that it moved are going back."],
  Completed: ["good", "It has been through all of its waves."],
  Aborted: ["idle", "It was ended early, and each system stayed as it was then."],
  RolledBack: ["warn", "The systems that it moved have gone back."],
  Superseded: ["idle", "A later rollout took over."],
};

/** The states of a rollout that has not ended. */
export const ONGOING = ["Running", "Waiting", "Paused", "Halted", "RollingBack"];

/** @type {States} */
export const TARGETS = {
  Healthy: ["good", "It has the change, and is ready."],
  Moved: ["busy", "It has the change, and is not ready yet."],
  Stalled: ["warn", "Its agent is offline, or holds the change back."],
  NeedsConsent: ["warn", "It would lose protected data, which its team must agree to."],
  NeedsApproval: ["warn", "Its Environment needs an approval."],
  Failed: ["bad", "It did not become ready with the change."],
  Blocked: ["bad", "The change would break it or a rule, so it stays as it is."],
  RolledBack: ["warn", "It has gone back."],
  Pending: ["idle", "Its turn has not come."],
  Skipped: ["idle", "The rollout went on without it."],
  Superseded: ["idle", "A later rollout took it over."],
};

/** @type {States} */
export const APPROVALS = {
  Pending: ["idle", "Nothing changes until an approver agrees. Nobody can approve their own request."],
  Approved: ["busy", "It is agreed, and is being carried out."],
  Applied: ["good", "The change has been made."],
  Rejected: ["bad", "An approver refused it, and nothing was changed."],
  Withdrawn: ["idle", "It was taken back, and nothing was changed."],
  Expired: ["warn", "Nobody answered in time, and nothing was changed."],
  Outdated: ["warn", "By its turn, it was no longer the change that had been approved."],
};

/** @type {States} */
export const IMPACTS = {
  "in-place": ["idle", "It keeps running."],
  restart: ["warn", "It restarts."],
  replace: ["warn", "A new one takes its place."],
  destructive: ["bad", "Data is lost."],
};

/** A newer server may know more states.
 * @param {States} states @param {string} state @returns {[Tone, string]} */
export const explain = (states, state) => states[state] ?? ["idle", ""];

/** `NeedsConsent` is "Needs consent".
 * @param {string} state */
export const spelled = (state) => capital(state.replace(/\B[A-Z]/g, " $&").toLowerCase());

/** Its shape differs with its tone, so that colour is never the only sign.
 * @param {States} states @param {string} state */
export function badge(states, state) {
  const [tone, meaning] = explain(states, state);
  return h("span.badge", { class: tone, title: meaning }, icon(tone), spelled(state));
}

/** @param {string} question @param {States} states */
export function legend(question, states) {
  const rows = Object.entries(states).map(([state, [, text]]) => [h("dt", badge(states, state)), h("dd", text)]);
  return h("details.legend", h("summary", question), h("dl.facts", rows));
}
