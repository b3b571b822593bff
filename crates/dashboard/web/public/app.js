// Signs in, follows the view that the URL names, and draws the frame around it.

import { ask, causeOf, credential, follow, forget, keep } from "./api.js";
import { h, redraw, update } from "./dom.js";
import { fleet } from "./pages/fleet.js";
import { plan } from "./pages/plan.js";
import { rollouts } from "./pages/rollouts.js";
import { scaling } from "./pages/scaling.js";
import { signIn } from "./pages/sign-in.js";
import { workload } from "./pages/workload.js";
import { workloads } from "./pages/workloads.js";
import { badge, capitalised, empty, heading, icon, loading, notice } from "./parts.js";
import { link, route } from "./route.js";

const THEME = "eskadra.theme";
const TABS = ["fleet", "workloads", "rollouts", "scaling", "plan"];
/** Each takes the view of its name. @type {Map<string, (view: never) => Child>} */
const PAGES = new Map(Object.entries({ fleet, workloads, workload, rollouts, scaling, plan }));

const state = {
  /** @type {Session | undefined} */
  session: undefined,
  /** What `view` belongs to. */
  subject: "",
  /** @type {unknown} */
  view: undefined,
  /** @type {Problem | undefined} */
  problem: undefined,
  /** Why the view may be behind the fleet. */
  stale: "",
  /** What the server cannot tell. */
  limits: "",
  /** When it was last known to be current. @type {Date | undefined} */
  currentAt: undefined,
};
let isAdrift = false;
let following = new AbortController();

async function start() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  let refusal = null;
  if (token) {
    history.replaceState(null, "", link("fleet"));
    await ask("session", { token }).then(
      (key) => keep(key, "browser"),
      (error) => (refusal = causeOf(error)),
    );
  }
  try {
    /** @type {Session} */
    const session = await ask("session");
    state.session = { ...session, refusal: refusal ?? session.refusal };
    state.stale = "";
    if (!session.user) forget();
  } catch (error) {
    state.stale = `${capitalised(causeOf(error))}.`;
    setTimeout(start, 3000);
  }
  connect();
}

/** What the URL asks to see. A new filter is the same subject, and keeps the old rows until its own come. */
function subjectOfRoute() {
  const { page, query } = route();
  return `${page} ${page === "workload" ? query.get("id") : ""}`;
}

function connect() {
  following.abort();
  following = new AbortController();
  const { page, query } = route();
  const subject = subjectOfRoute();
  const isNew = subject !== state.subject;
  if (isNew) [state.subject, state.view, state.problem] = [subject, undefined, undefined];
  query.set("view", page);
  // A browser has six connections for all its tabs, so a hidden one lets go of its own.
  if (state.session?.user && PAGES.has(page) && !document.hidden) follow(query, following.signal, take, lose);
  redraw();
  if (isNew) scrollTo(0, 0);
}

/** @param {Message} message */
function take({ view, problem, pulse }) {
  if (pulse) [state.stale, state.limits] = [pulse.stale ?? "", pulse.limits.join(" ")];
  if (view) [state.view, state.problem] = [view, undefined];
  if (problem) state.problem = problem;
  if (problem && problem.status < 500) state.view = undefined;
  if (pulse && !state.stale && !state.problem) state.currentAt = new Date();
  if (problem?.status === 401) signOut(problem.message);
  else redraw();
}

function lose() {
  state.stale = "The connection to the dashboard's server is lost. Trying again.";
  redraw();
}

/** @param {string | null} refusal */
function signOut(refusal) {
  forget();
  // Nothing that one viewer was shown or has typed may stay for the next.
  if (!refusal) return location.reload();
  if (state.session) state.session = { ...state.session, user: null, refusal };
  connect();
}

function switchTheme() {
  const present =
    localStorage.getItem(THEME) ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.setItem(THEME, present === "dark" ? "light" : "dark");
  redraw();
}

/** @param {string} doubt */
function bar(doubt) {
  const { user, isLocal } = state.session ?? {};
  const current = route().page === "workload" ? "workloads" : route().page;
  const tab = (/** @type {string} */ page) =>
    h("a", { href: link(page), "aria-current": page === current && "page" }, capitalised(page));
  return h(
    "header.bar",
    {},
    h("a.brand", { href: link("fleet") }, h("img", { src: "icon.svg", alt: "" }), "Eskadra"),
    user && h("nav", { "aria-label": "Views" }, TABS.map(tab)),
    h(
      "div.tools",
      {},
      user && (doubt ? badge("failing", "Stale") : state.currentAt && badge("healthy", "Live")),
      user && h("span.user", { title: user }, user.replace("system:serviceaccount:", "")),
      user && !isLocal && credential() && h("button", { onclick: () => signOut(null) }, "Sign out"),
      h("button.plain", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, icon("theme")),
    ),
  );
}

function content() {
  const { session, view, problem } = state;
  const page = PAGES.get(route().page);
  const home = h("a", { href: link("fleet") }, "Go to the fleet");
  if (!session) return loading("Connecting");
  if (!session.user) return signIn(session);
  if (!page) return [heading("Not found"), empty("There is no such page", home)];
  // The URL changes before its event comes, and the view is then still that of the last page.
  if (state.subject !== subjectOfRoute()) return loading("Reading the hub");
  if (view) return page(/** @type {never} */ (view));
  if (!problem) return loading("Reading the hub");
  const title = { 403: "Not allowed", 404: "Not found" }[problem.status] ?? "Something went wrong";
  const advice = problem.status === 403 && "Whoever runs the hub can give you the role eskadra-viewer there. ";
  return [heading(title), empty(`${capitalised(problem.message)}.`, advice, home)];
}

function draw() {
  const doubt = state.stale || (state.view && state.problem ? `${capitalised(state.problem.message)}.` : "");
  const since = state.currentAt && ` It was last known to be current at ${state.currentAt.toLocaleTimeString()}.`;
  const banner = doubt && notice("failing", !!state.view && h("strong", {}, "This may be out of date. "), doubt, since);
  const skip = () => document.querySelector("h1")?.focus();
  const root = h(
    "div",
    { id: "app" },
    h("button.skip", { onclick: skip }, "Skip to the content"),
    bar(doubt),
    h("div.banner", { role: "alert" }, banner),
    state.limits && h("small.limits", {}, state.limits),
    h("main", { "data-key": state.subject, class: doubt && "stale" }, content()),
  );
  const focused = document.activeElement;
  update(document.getElementById("app") ?? root, root);
  // The keyboard's place has gone with its element, so it goes to the nearest heading as soon as there is one.
  isAdrift = document.activeElement === document.body && (isAdrift || focused !== document.body);
  if (isAdrift)
    /** @type {HTMLElement | null} */ (document.querySelector(".lead a") ?? document.querySelector("h1"))?.focus({
      preventScroll: true,
    });
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
  document.title = `${doubt ? "Stale · " : ""}${document.querySelector("h1")?.textContent ?? "Loading"} · Eskadra`;
}

addEventListener("redraw", draw);
addEventListener("hashchange", () => (location.hash.startsWith("#token=") ? start() : connect()));
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key === "/" && search instanceof HTMLElement && !isTyping) {
    event.preventDefault();
    search.focus();
  }
});
document.addEventListener("visibilitychange", connect);
start();
