// What surrounds every page: the navigation, who is signed in, and whether what is shown is current.

import { h } from "../dom.js";
import { estate } from "../estate.js";
import { asRefusal } from "../http.js";
import { currentPath, href } from "../router.js";
import { session, signOut } from "../session.js";
import { icon } from "./icons.js";
import { iconButton, linkButton, note } from "./parts.js";
import { ONGOING } from "./states.js";
import { themeButton } from "./theme.js";
import { toast, toastView } from "./toast.js";
import { capital, person } from "./words.js";

/** @param {{state: string}[]} items @param {string[]} states */
const count = (items, ...states) => items.filter((item) => states.includes(item.state)).length;

export const brand = () => [h("img", { src: "/console/assets/logo.svg", alt: "", width: 28, height: 28 }), "fractald"];

/** @param {string} section @param {import("./icons.js").Icon} name @param {number} [open] */
function entry(section, name, open = 0) {
  const isHere = (currentPath().split("/")[0] || "systems") === section;
  return h(
    "a",
    { key: section, href: href(section), "aria-current": isHere ? "page" : null },
    icon(name),
    section === "reference" ? "API reference" : capital(section),
    open > 0 && h("span.count", open, h("span.unseen", " open")),
  );
}

function navigation() {
  return [
    entry("systems", "layers"),
    entry("catalogue", "catalogue"),
    h("p", "Health"),
    entry("drift", "activity", count([...estate.drift.values()].flat(), "open", "contested")),
    entry("debt", "chart"),
    h("p", "Changes"),
    entry("rollouts", "rollout", count(estate.rollouts, ...ONGOING)),
    entry("approvals", "approval", count(estate.approvals, "Pending")),
    h("p", "Automate"),
  ];
}

/** @param {Identity} identity */
function account({ name, installRole, roles }) {
  const held =
    installRole ??
    Object.entries(roles)
      .map(([group, role]) => `${role} in ${group}`)
      .join(", ");
  const leave = () =>
    signOut().catch((thrown) => toast(`You are still signed in: ${asRefusal(thrown).message}`, "bad"));
  return [
    h("div.who", h("strong", person(name)), h("span", { title: held }, held || "no role yet")),
    themeButton(),
    iconButton("leave", "Sign out", leave),
  ];
}

/** @param {import("../dom.js").Child} page */
export function shell(page) {
  const { identity } = session;
  const lost = "The connection to the server is lost, so this may be out of date. Reconnecting…";
  return h(
    "div.shell",
    h("a.skip", { href: "#main" }, "Skip to the page"),
    h(
      "header.sidebar",
      h("a.brand", { href: href("") }, brand()),
      h("nav", { "aria-label": "Sections" }, identity && navigation(), entry("reference", "book")),
      h("div.account", identity ? account(identity) : [linkButton("Sign in", href("")), themeButton()]),
    ),
    h(
      "main",
      { id: "main", tabindex: -1 },
      h("div.connection", { role: "status" }, identity && estate.isLost && note("warn", lost)),
      page,
      toastView(),
    ),
  );
}
