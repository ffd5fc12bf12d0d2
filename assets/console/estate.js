// All that the caller sees of the install, kept current by the event stream.

import { redraw } from "./dom.js";
import { asRefusal, get } from "./http.js";
import { refreshSession, session } from "./session.js";

const LONGEST_WAIT = 15_000;

export const estate = {
  isLoaded: false,
  isLost: false,
  /** @type {Map<string, System>} By `group/name`. */
  systems: new Map(),
  /** @type {Map<string, Drift[]>} By system. */
  drift: new Map(),
  /** @type {Environment[]} */
  environments: [],
  /** @type {Fractal[]} */
  fractals: [],
  /** @type {Offer[]} */
  offers: [],
  /** @type {Group[]} */
  groups: [],
  /** @type {Rollout[]} */
  rollouts: [],
  /** @type {Approval[]} */
  approvals: [],
  /** Each grows when its kind may have changed, so that a page knows when to ask again. */
  stamps: { audit: 0, fractals: 0, offers: 0, groups: 0, rollouts: 0, approvals: 0 },
};

/** The kinds that the stream only names, and where each is kept. */
const LISTS = /** @type {const} */ ([
  ["Fractal", "fractals", "fractals"],
  ["Offer", "offers", "offers"],
  ["ResourceGroup", "resourcegroups", "groups"],
  ["Rollout", "rollouts", "rollouts"],
  ["Approval", "approvals", "approvals"],
]);

/** @type {EventSource | undefined} */
let stream;
let [cursor, skew, failures, isWaiting, isListing] = ["", 0, 0, false, false];
/** @type {Set<string>} */
const stale = new Set();

/** By the server's clock. */
export const now = () => Date.now() + skew;

/** @param {{metadata: {group: string, name: string}}} system */
export const fullName = ({ metadata }) => `${metadata.group}/${metadata.name}`;

/** A browser has six connections for one server, so only a tab that is in view may hold one.
 * @param {boolean} isWanted */
export function follow(isWanted) {
  if (!isWanted) return close();
  if (stream || isWaiting) return;
  stream = new EventSource(`/api/v1/events${cursor && `?${new URLSearchParams({ after: cursor })}`}`);
  stream.addEventListener("error", () => void lose());
  stream.addEventListener("feed", (event) => {
    cursor = event.lastEventId;
    take(JSON.parse(event.data));
    void relist();
  });
}

function close() {
  stream?.close();
  stream = undefined;
}

/** The stream does not tell why it ended, and the session's end is one cause. */
async function lose() {
  close();
  [cursor, isWaiting, estate.isLost] = ["", true, true];
  await refreshSession();
  await new Promise((resume) => setTimeout(resume, Math.min(LONGEST_WAIT, 500 * 2 ** failures++)));
  isWaiting = false;
  redraw();
}

/** @param {Feed} feed */
function take(feed) {
  skew = Date.parse(feed.now) - Date.now();
  if (feed.complete) {
    estate.systems.clear();
    estate.drift.clear();
  }
  // A change of roles is one cause of a complete answer, and someone else may have signed in on another tab.
  if ((feed.complete && estate.isLoaded) || feed.caller !== session.identity?.name) void refreshSession();
  for (const name of feed.removed) {
    estate.systems.delete(name);
    estate.drift.delete(name);
  }
  for (const system of feed.systems) {
    estate.systems.set(fullName(system), system);
    estate.drift.set(fullName(system), []);
  }
  for (const drift of feed.drift) estate.drift.get(`${drift.group}/${drift.system}`)?.push(drift);
  estate.environments = feed.environments;
  if (feed.complete || feed.audit.length > 0) estate.stamps.audit++;
  for (const kind of feed.relist) stale.add(kind);
  redraw();
}

/** One round at a time, so that an older list never lands on a newer one. */
async function relist() {
  if (isListing) return;
  isListing = true;
  try {
    while (stale.size > 0) {
      const due = LISTS.filter(([kind]) => stale.has(kind));
      stale.clear();
      const lists = await Promise.all(due.map(([, path]) => get(path)));
      due.forEach(([, , field], index) => {
        estate[field] = lists[index].items;
        estate.stamps[field]++;
      });
      redraw();
    }
    [estate.isLoaded, estate.isLost, failures] = [true, false, 0];
  } catch (thrown) {
    asRefusal(thrown);
    if (!isWaiting) void lose();
  } finally {
    isListing = false;
    redraw();
  }
}

/** For a page that opens right after a change, before the stream has told of it.
 * @param {() => unknown} hasArrived */
export async function arrival(hasArrived) {
  const deadline = Date.now() + 10_000;
  while (!hasArrived() && Date.now() < deadline) await new Promise((resume) => setTimeout(resume, 50));
}
