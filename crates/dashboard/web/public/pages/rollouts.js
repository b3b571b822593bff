import { Lookup } from "../api.js";
import { confirmAction } from "../confirm.js";
import { h } from "../dom.js";
import {
  ago,
  badge,
  capitalised,
  caveats,
  diff,
  empty,
  failure,
  heading,
  loading,
  phaseBadge,
  prose,
  section,
  whereabouts,
  workloadLink,
} from "../parts.js";
import { amend, link, linkWith, route } from "../route.js";
import { search } from "./workloads.js";

/** @type {Lookup<Approval>} */
const approval = new Lookup();

/** @param {RolloutsView} view */
export function rollouts({ rollouts: all, unlisted, chosen }) {
  const { query } = route();
  // The list is in order of urgency, and what is shown must not change under someone who is about to approve it.
  if (chosen && !query.get("id")) amend({ id: chosen.label.id });
  if (all.length === 0 && !query.get("q") && !query.get("id")) {
    const advice =
      "Put a workload under a `RolloutPolicy`, and its changes go out in stages, with approvals and windows.";
    return [heading("Rollouts"), empty("No workload is staged", prose(advice))];
  }
  const items = all.map(({ label, phase }) =>
    h(
      "li",
      { "data-key": label.id },
      h(
        "a",
        { href: linkWith({ id: label.id }), "aria-current": label.id === chosen?.label.id && "true" },
        h("strong", {}, label.name),
        h("small", {}, whereabouts(label)),
        phaseBadge(phase),
      ),
    ),
  );
  const note = unlisted > 0 ? `And ${unlisted} more. Search for them.` : all.length === 0 && "Nothing matches.";
  return [
    heading("Rollouts"),
    h(
      "div.split",
      {},
      h(
        "nav.staged",
        { "aria-label": "Staged workloads" },
        search("Search"),
        h("ul", {}, items),
        note && h("p.faint", {}, note),
      ),
      chosen
        ? inFull(chosen)
        : empty("No rollout to show", h("a", { href: link("rollouts") }, "See those that there are")),
    ),
  ];
}

/** @param {Rollout} rollout */
function inFull(rollout) {
  const { label, report, isPaused, revisions } = rollout;
  const stages = report.stages ?? [];
  const awaited = stages.find(({ phase }) => phase === "WaitingForApproval");
  const hasFailed = ["Failed", "RolledBack"].includes(report.phase);
  const steer =
    isPaused || hasFailed
      ? button(rollout, "resume", isPaused ? "Resume" : "Try again")
      : button(rollout, "pause", "Pause");
  const good = report.stableRevision !== report.revision && report.stableRevision;
  return h(
    "div.rollout",
    { "data-key": label.id },
    h(
      "div.card.lead",
      {},
      h("header", {}, h("h2", {}, workloadLink(label)), phaseBadge(report.phase), steer),
      h("p", { role: "status" }, prose(report.message)),
      h(
        "small",
        {},
        `Revision ${report.revision ?? "–"}`,
        good && ` · the last good one is ${good}`,
        ` · ${report.policy}`,
      ),
    ),
    section("Stages", h("ol.stages", {}, stages.map(stage))),
    awaited && review(rollout, awaited),
    section(
      "History",
      h(
        "ol.card.history",
        {},
        revisions.map((own) => revision(own, report.phase)),
      ),
    ),
  );
}

/**
 * @param {Rollout} rollout
 * @param {Verb} action
 * @param {string} title
 * @param {string} [stage]
 */
function button({ label, report: { revision }, may }, action, title, stage, warning = "") {
  const effects = {
    approve: `Revision ${revision} goes on to ${stage}. An approval cannot be taken back, but the rollout can be paused.`,
    pause: "No further cluster changes until it is resumed. Scaling and failover go on.",
    resume: `Revision ${revision} goes on through its stages.`,
  };
  const onclick = () =>
    confirmAction(`${title}: ${label.name}`, warning + effects[action], { id: label.id, action, stage, revision });
  const isAllowed = may.includes(action);
  return h(
    "span.act",
    {},
    !isAllowed && h("small", {}, `You may not ${action} here`),
    h(
      "button",
      { name: action, class: action !== "pause" && !warning && "primary", disabled: !isAllowed, onclick },
      title,
    ),
  );
}

/** @param {Stage} stage */
function stage({ name, gates = [], phase, message, clusters = [] }) {
  const places = clusters.map((own) =>
    h(
      "li",
      { title: own.message },
      h("span", {}, own.name, h("small", {}, own.revision ?? "no revision yet")),
      phaseBadge(own.phase),
    ),
  );
  return h(
    "li.card",
    { "data-key": name },
    h("header", {}, h("h3", {}, name), phaseBadge(phase)),
    message && h("p", {}, prose(message)),
    gates.length > 0 &&
      h(
        "ul.chips",
        { "aria-label": "Gates" },
        gates.map((gate) => h("li", {}, gate)),
      ),
    h("ul.progress", {}, places),
  );
}

/**
 * @param {Rollout} rollout
 * @param {Stage} stage
 */
function review(rollout, { name }) {
  const query = new URLSearchParams({ id: rollout.label.id, stage: name, revision: rollout.report.revision ?? "" });
  const { answer, failure: cause } = approval.want(`approval?${query}`);
  const diffs = answer?.changes.map(({ title, clusters, diff: text }) =>
    diff([h("strong", {}, title), ` in ${clusters.join(", ")}`], text),
  );
  const warning = !answer
    ? "You have not seen what it changes. "
    : answer.caveats.map((own) => `${capitalised(own)}. `).join("");
  const title = !answer ? "Approve without seeing the diff" : `Approve for ${name}${warning && " all the same"}`;
  const approve = button(rollout, "approve", title, name, warning);
  return section(
    `To be approved for ${name}`,
    !answer && (cause ? failure(`the diff cannot be shown: ${cause}.`) : loading("Reading the revision")),
    answer && [caveats(answer.caveats), diffs],
    answer?.changes.length === 0 &&
      answer.caveats.length === 0 &&
      h("p.faint", {}, "It changes nothing in these clusters."),
    (answer || cause) && h("div.decide", {}, approve),
  );
}

/**
 * @param {Revision} revision
 * @param {string} phase that of the rollout
 */
function revision({ name, at, outcome, isStable, change, cause, acts }, phase) {
  const deeds = acts.map(({ action = "Approve", object, by, reason, at }) =>
    h("small", {}, h("strong", {}, action), object && ` ${object}`, ` · ${by} · `, ago(at), reason && ` · “${reason}”`),
  );
  return h(
    "li",
    { "data-key": name },
    h("div", {}, h("code", {}, name), h("small", {}, ago(at))),
    h("div", {}, h("p", {}, capitalised(change)), cause && h("small", {}, prose(cause)), deeds),
    isStable
      ? badge("healthy", "Stable")
      : outcome === "Superseded"
        ? h("small", {}, outcome)
        : phaseBadge(outcome === "Rolling" ? phase : outcome),
  );
}
