import { Lookup } from "../api.js";
import { h } from "../dom.js";
import {
  ago,
  badge,
  caveats,
  chips,
  copyState,
  counted,
  diff,
  failure,
  gauge,
  heading,
  loading,
  notice,
  phaseBadge,
  prose,
  section,
  whereabouts,
  workloadLink,
} from "../parts.js";
import { link } from "../route.js";

/** @type {Lookup<Details>} */
const details = new Lookup();
const QUESTIONS = new Map([
  ["Policy", "Which policy has it"],
  ["Clusters", "Why these clusters"],
  ["Shares", "Why these shares"],
  ["Overrides", "What overrides change"],
]);

/** @param {WorkloadView} view */
export function workload(view) {
  const { label, troubles, rollout } = view;
  const { answer, failure: cause } = details.want(`details?${new URLSearchParams({ id: label.id })}`, view.version);
  const staged = rollout && h("a.aside", { href: link("rollouts", { id: label.id }) }, "Rollout", phaseBadge(rollout));
  return [
    h("p.crumbs", {}, h("a", { href: link("workloads") }, "Workloads"), ` / ${whereabouts(label)}`),
    heading(label.name, badge(label.state), staged),
    answer && chips(answer.labels),
    troubles.map(({ severity, what, next }) =>
      notice(severity, h("p", {}, h("strong", {}, prose(what))), h("p", {}, prose(next))),
    ),
    section("Where it runs", picture(view)),
    drift(view),
    cause
      ? failure(`the details ${answer ? "below may be out of date" : "cannot be shown"}: ${cause}.`)
      : !answer && loading("Asking the hub why"),
    answer && [caveats(answer.caveats), reasons(answer), manifests(answer), events(answer)],
  ];
}

/** @param {WorkloadView} view */
function picture({ label, apiVersion, replicas, policy, copies, needs, neededBy }) {
  const node = (/** @type {string} */ role, /** @type {Child} */ name, /** @type {Child[]} */ ...notes) =>
    h(
      "div.node",
      {},
      h("span.role", {}, role),
      h("strong", {}, name),
      notes.map((note) => note && h("small", {}, note)),
    );
  const related = (/** @type {string} */ title, /** @type {Label[]} */ labels) =>
    labels.length > 0 &&
    h(
      "div.related",
      {},
      h("span.role", {}, title),
      h(
        "ul",
        {},
        labels.map((own) =>
          h("li", {}, h("span", {}, h("span.faint", {}, `${own.kind} `), workloadLink(own)), badge(own.state)),
        ),
      ),
    );
  const places = copies.map(({ cell, share, message }) =>
    h(
      "li",
      { "data-key": cell.cluster },
      h(
        "div.node.place",
        {},
        h("a", { href: link("workloads", { cluster: cell.cluster }) }, cell.cluster),
        share !== null && replicas ? gauge("Share", `${share} of ${replicas}`, share / replicas, false) : h("span"),
        copyState(cell, label.state),
        message && h("small.said", {}, message),
      ),
    ),
  );
  return h(
    "div.card.picture",
    {},
    h(
      "div.source",
      {},
      node("Template", label.name, `${apiVersion} ${label.kind}`, replicas !== null && counted(replicas, "replica")),
      related("Takes along", needs),
    ),
    h(
      "div.middle",
      {},
      policy
        ? node("Policy", policy.name, policy.kind, policy.division)
        : node("Policy", "None", neededBy.length > 0 && "It follows its workloads"),
      related("Taken along by", neededBy),
    ),
    h(
      "ul.places",
      { "aria-label": "Clusters" },
      places.length > 0 ? places : h("li", {}, node("Clusters", "None", "It runs nowhere")),
    ),
  );
}

/**
 * @param {string[]} titles
 * @param {Child[][]} rows
 */
const table = (titles, rows) =>
  h(
    "div.card.scrolls",
    {},
    h(
      "table.plain",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          titles.map((title) => h("th", { scope: "col" }, title)),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((cells) =>
          h(
            "tr",
            {},
            cells.map((cell) => h("td", {}, cell)),
          ),
        ),
      ),
    ),
  );

/** @param {WorkloadView} view */
function drift({ copies }) {
  const code = (/** @type {string} */ text) => h("code", {}, text);
  const rows = copies.flatMap(({ cell, drift }) =>
    drift.map(({ path, wanted, found, manager }) => [
      cell.cluster,
      code(path),
      code(wanted),
      found ? code(found) : "removed",
      manager,
    ]),
  );
  return rows.length > 0 && section("Drift", table(["Cluster", "Field", "Wanted", "Found", "Set by"], rows));
}

/** @param {Details} details */
function reasons({ sections }) {
  const cards = sections.map(({ title, rows }) => {
    const width = Math.max(...rows.map(({ cells }) => cells.length));
    const lines = rows.map(({ tone, cells }) =>
      h(
        "tr",
        { class: tone },
        cells.length === 1 ? h("td", { colspan: width }, prose(cells[0])) : cells.map((cell) => h("td", {}, cell)),
      ),
    );
    return h(
      "div.card",
      {},
      h("h3", {}, QUESTIONS.get(title) ?? title),
      h("div.scrolls", {}, h("table", {}, h("tbody", {}, lines))),
    );
  });
  return cards.length > 0 && section("Reasons", h("div.reasons", {}, cards));
}

/** @param {Details} details */
function manifests({ manifests }) {
  const shown = manifests.map(({ clusters, diff: text }, place) => {
    const names = h("strong", {}, clusters.join(", "));
    return text
      ? diff(names, text, place < 3)
      : h("p.card.same", {}, names, text === null ? ": nothing has been sent." : ": the same as the template.");
  });
  return shown.length > 0 && section("Each cluster's manifest, against the template", h("div.manifests", {}, shown));
}

/** @param {Details} details */
function events({ events }) {
  const rows = events.map(({ at, type, reason, message }) => [
    at && ago(at),
    badge(type === "Warning" ? "failing" : "healthy", type ?? "Normal"),
    reason,
    prose(message ?? ""),
  ]);
  const none = h("p.faint", {}, "None to show. Eskadra makes events only for failures and moves.");
  return section("Events", rows.length > 0 ? table(["When", "Type", "Reason", "Message"], rows) : none);
}
