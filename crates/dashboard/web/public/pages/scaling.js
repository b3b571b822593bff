import { h } from "../dom.js";
import { ago, badge, empty, gauge, heading, notice, prose, section } from "../parts.js";
import { link, route } from "../route.js";
import { search } from "./workloads.js";

/** @param {ScalingView} view */
export function scaling({ autoscalers, schedules, quotas }) {
  const groups = [
    group("By load", autoscalers, autoscaler),
    group("By the clock", schedules, schedule),
    group("Quotas", quotas, quota),
  ];
  const advice =
    "A `FederatedHPA` scales a workload by its load, a `CronFederatedHPA` at set times, and a `FederatedResourceQuota` limits a namespace.";
  const none = empty(route().query.get("q") ? "Nothing matches" : "No autoscalers or quotas to show", prose(advice));
  return [
    heading("Scaling"),
    h("search.filters", {}, search("Search by name or namespace")),
    groups.some(Boolean) ? groups : none,
  ];
}

/**
 * @template Item
 * @param {string} title
 * @param {Listed<Item>} listed
 * @param {(item: Item) => [state: Child, ...content: Child[]]} describe
 */
function group(title, { items, unlisted }, describe) {
  const cards = items.map((item) => {
    const [state, ...content] = describe(item);
    const name = h("h3", {}, item.name, h("small", {}, `in ${item.namespace}`));
    return h(
      "li.card.member",
      { "data-key": `${item.namespace}/${item.name}` },
      h("header", {}, name, item.trouble ? badge("failing", "Needs attention") : state),
      item.trouble && notice("failing", prose(item.trouble)),
      content,
    );
  });
  const rest = unlisted > 0 && h("p.faint", {}, `And ${unlisted} more. Search for them.`);
  return items.length > 0 && section(title, h("ul.members.scalers", {}, cards), rest);
}

/** @param {Target} target */
const scales = ({ title, id }) =>
  h("p", {}, "Scales ", id ? h("a", { href: link("workload", { id }) }, title) : h("strong", {}, title));

/**
 * @param {Autoscaler} autoscaler
 * @returns {[Child, ...Child[]]}
 */
function autoscaler({ target, bounds: [least, most], replicas, isAtMost, scaledAt, metrics }) {
  return [
    isAtMost
      ? badge("waiting", "Wants more")
      : replicas === 0
        ? badge("waiting", "Off at 0")
        : badge("healthy", "Active"),
    scales(target),
    gauge("Replicas", `${replicas ?? "?"}, between ${least} and ${most}`, (replicas ?? 0) / most, isAtMost),
    // The target is in the middle of the bar.
    metrics.map(({ name, reading, ratio }) => gauge(name, reading, (ratio ?? 0) / 2, (ratio ?? 0) > 1.1)),
    h("footer.faint", {}, scaledAt ? h("span", {}, "Last scaled ", ago(scaledAt)) : "It has not scaled yet"),
  ];
}

/**
 * @param {Schedule} schedule
 * @returns {[Child, ...Child[]]}
 */
function schedule({ target, rules }) {
  const lines = rules.map(({ rule, next, last }) => {
    const { targetReplicas: count, targetMinReplicas: least, targetMaxReplicas: most } = rule;
    const effect = [
      count !== undefined && `${count} replicas`,
      least && `at least ${least}`,
      most && `at most ${most}`,
    ];
    const when =
      next &&
      new Date(next).toLocaleString([], {
        weekday: "short",
        hour: "numeric",
        minute: "2-digit",
        timeZoneName: "short",
      });
    return h(
      "li",
      {},
      h(
        "span",
        {},
        h("strong", {}, rule.name),
        `: ${effect.filter(Boolean).join(", ")}`,
        h("small", {}, h("code", {}, rule.schedule), ` ${rule.timeZone ?? "UTC"}`),
        last?.executionTime &&
          h(
            "small",
            {},
            last.message ? "Failed " : "Ran ",
            ago(last.executionTime),
            last.message && `: ${last.message}`,
          ),
      ),
      rule.suspend ? badge("waiting", "Suspended") : when && h("small", {}, `Next ${when}`),
    );
  });
  return [badge("healthy", "Active"), scales(target), h("ul.progress", {}, lines)];
}

/** @param {Use} use */
const used = ({ name, limit, used, share }) => gauge(name, `${used ?? "?"} of ${limit}`, share ?? 0);

/**
 * @param {Quota} quota
 * @returns {[Child, ...Child[]]}
 */
function quota({ uses, members }) {
  const isFull = uses.some(({ share }) => (share ?? 0) >= 1);
  const parts = members.map(({ name, uses }) => h("details", {}, h("summary", {}, `In ${name}`), uses.map(used)));
  return [isFull ? badge("waiting", "Used up") : badge("healthy", "In force"), uses.map(used), parts];
}
