import { h } from "../dom.js";
import {
  ago,
  badge,
  capitalised,
  chips,
  counted,
  empty,
  gauge,
  heading,
  icon,
  notice,
  prose,
  section,
  whereabouts,
} from "../parts.js";
import { link } from "../route.js";

/** A larger fleet gets smaller cards. */
const MOST_IN_FULL = 12;
const GIB = 2 ** 30;
/** @type {[State, string][]} */
const TILES = [
  ["healthy", "applied everywhere"],
  ["changing", "on the way"],
  ["waiting", "held for a person or a time"],
  ["failing", "to be mended"],
];

/** @param {Member} member */
const isDown = ({ facts }) => facts !== null && facts.ready !== "True";

/** @param {FleetView} view */
export function fleet(view) {
  const members = view.members.toSorted((a, b) => +isDown(b) - +isDown(a));
  const join = prose("Add one with `eskadra join NAME`, or with `eskadra token create NAME` if it must call the hub.");
  const partial = "You may not list Clusters, so these are only the members that your workloads run in.";
  return [
    heading("Fleet", verdict(view)),
    h(
      "div.tiles",
      {},
      view.seesClusters && memberTile(members),
      TILES.map(([state, note]) => tile(state, note, view)),
    ),
    view.attention.length > 0 &&
      section(
        "Needs attention",
        h("ul.card.attention", {}, view.attention.map(concern)),
        view.unlisted > 0 &&
          h("p.faint", {}, `And ${view.unlisted.toLocaleString("en")} more. The counts above lead to all workloads.`),
      ),
    section(
      "Members",
      !view.seesClusters && notice("unknown", partial),
      view.seesClusters && members.length === 0 && empty("No member has joined yet", join),
      h("ul.members", { class: members.length > MOST_IN_FULL && "dense" }, members.map(card)),
    ),
  ];
}

/** @param {FleetView} view */
function verdict({ members, states, attention, workloads }) {
  const down = members.filter(isDown).length;
  const news = [
    down && `${counted(down, "member")} not ready`,
    states.failing && `${counted(states.failing, "workload")} failing`,
    states.waiting && `${counted(states.waiting, "workload")} waiting`,
  ].filter(Boolean);
  const tone = attention[0]?.severity ?? (states.changing ? "changing" : workloads ? "healthy" : "unknown");
  const calm = {
    healthy: "Everything is healthy",
    changing: "Changes are on their way",
    unknown: "No workloads to show",
    waiting: "A policy has a warning",
    failing: "Something needs mending",
  };
  return h("p.verdict", { class: tone, role: "status" }, icon(tone), news.join(" · ") || calm[tone]);
}

/** @param {Member[]} members */
function memberTile(members) {
  const down = members.filter(isDown).length;
  const tone = down ? "failing" : "healthy";
  return h(
    "div.card.tile",
    { class: tone },
    h("span", {}, icon(tone), "Members ready"),
    h("strong", {}, members.length - down, h("span.faint", {}, ` / ${members.length}`)),
    h("small", {}, down ? `${down} not ready` : "all are ready"),
  );
}

/**
 * @param {State} state
 * @param {string} note
 * @param {FleetView} view
 */
function tile(state, note, { states }) {
  const count = states[state] ?? 0;
  return h(
    "a.card.tile",
    { href: link("workloads", { state }), class: count ? state : "unknown" },
    h("span", {}, icon(state), capitalised(state)),
    h("strong", {}, count.toLocaleString("en")),
    h("small", {}, `${count === 1 ? "workload" : "workloads"} ${note}`),
  );
}

/** @param {Attention} item */
function concern({ severity, message, member, since, workload, others, rollout, policy }) {
  const isGated = severity === "waiting" && rollout && rollout !== "Complete";
  const target = workload && link(isGated ? "rollouts" : "workload", { id: workload.id });
  const alike = others
    ? [", and ", h("a", { href: link("workloads", { state: severity }) }, counted(others, "other"))]
    : null;
  const [name, about] = workload
    ? [h("a", { href: target }, workload.name), [whereabouts(workload), alike]]
    : member
      ? [
          h("a", { href: link("workloads", { cluster: member }) }, member),
          ["Member", since && [", went down ", ago(since)]],
        ]
      : [h("strong", {}, policy?.[1]), policy?.[0]];
  return h(
    "li",
    { "data-key": `${severity} ${workload?.id ?? member ?? policy}` },
    badge(severity, member ? "Not ready" : policy && severity === "waiting" ? "Warning" : undefined),
    h("div", {}, name, h("small", {}, about)),
    h("p", {}, prose(message)),
  );
}

/** @param {Member} member */
function card(member) {
  const { name, copies, troubled, facts } = member;
  const state =
    facts &&
    (isDown(member) ? badge("failing", facts.ready === "False" ? "Not ready" : "Not seen") : badge("healthy", "Ready"));
  const fact = (/** @type {string} */ term, /** @type {Child} */ value) =>
    h("div", {}, h("dt", {}, term), h("dd", {}, value || "–"));
  const marks = [...(facts?.isLeaving ? ["Leaving"] : []), ...(facts?.taints ?? [])];
  return h(
    "li.card.member",
    { "data-key": name, class: isDown(member) && "down" },
    h("header", {}, h("h3", {}, h("a", { href: link("workloads", { cluster: name }) }, name)), state),
    facts && [
      h(
        "dl",
        {},
        fact("Mode", facts.mode),
        fact("Version", facts.version),
        fact("Region", facts.region),
        fact("Nodes", facts.nodes?.join("/")),
      ),
      requested("CPU requested", facts.cpu, 1, "cores"),
      requested("Memory requested", facts.memory, GIB, "GiB"),
      chips({ ...(facts.provider && { provider: facts.provider }), ...facts.labels }),
    ],
    h(
      "footer",
      {},
      h("span.faint", {}, counted(copies, "workload"), isDown(member) && ", figures as last seen"),
      troubled > 0 && badge("failing", `${troubled.toLocaleString("en")} in trouble`),
      marks.map((mark) => badge("waiting", mark)),
    ),
  );
}

/**
 * @param {string} name
 * @param {[number, number] | null} usage what pods have asked for, and what there is
 * @param {number} size of a unit
 * @param {string} unit
 */
function requested(name, usage, size, unit) {
  const [used, total] = (usage ?? []).map((amount) =>
    (amount / size).toLocaleString("en", { maximumFractionDigits: 1 }),
  );
  return usage ? gauge(name, `${used} of ${total} ${unit}`, usage[0] / usage[1]) : gauge(name, "not known", 0);
}
