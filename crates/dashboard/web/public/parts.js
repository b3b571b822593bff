// What the pages have in common. A state always has a shape and a word, and colour only adds to them.

import { h } from "./dom.js";
import { link } from "./route.js";

const RING = "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13";
const ICONS = {
  healthy: `${RING}M5.2 8.2l2 2 3.7-4.2`,
  changing: "M13.5 8a5.5 5.5 0 1 1-1.9-4.2M12.2 1.3v3h-3",
  waiting: `${RING}M8 4.7V8l2.3 1.5`,
  failing: "M8 1.8l6.7 12H1.3zM8 6.3v3.2M8 11.6v.1",
  unknown: `${RING}M6.2 6.4a1.85 1.85 0 1 1 2.6 1.7c-.5.25-.8.6-.8 1.1M8 11.4v.1`,
  theme: `${RING}M8 1.5v13M8 5h5.7M8 8h6.5M8 11h5.7`,
};

/** @param {keyof typeof ICONS} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * @param {Tone} tone
 * @param {string} [word]
 */
export const badge = (tone, word = capitalised(tone)) => h("span.badge", { class: tone }, icon(tone), word);

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Label} label */
export const whereabouts = ({ kind, namespace }) => (namespace ? `${kind} in ${namespace}` : kind);

/** @param {Label} label */
export const workloadLink = (label) => h("a", { href: link("workload", { id: label.id }) }, label.name);

/** @param {string | number} time */
export function ago(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return null;
  const minutes = Math.floor((Date.now() - date.getTime()) / 60000);
  const [size, unit] = minutes >= 2880 ? [1440, "day"] : minutes >= 120 ? [60, "hour"] : [1, "minute"];
  const text = minutes < 1 ? "just now" : `${counted(Math.floor(minutes / size), unit)} ago`;
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, text);
}

/**
 * A message, with what it has in backticks set as code.
 * @param {string} text
 */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", {}, part) : part));

/**
 * @param {Tone} tone
 * @param {Child[]} content
 */
export const notice = (tone, ...content) => h("div.notice", { class: tone }, icon(tone), h("div", {}, content));

/** @param {string} cause */
export const failure = (cause) => h("div", { role: "alert" }, notice("failing", h("p.lines", {}, capitalised(cause))));

/** @param {string[]} list */
export const caveats = (list) =>
  list.length > 0 &&
  notice(
    "unknown",
    list.map((own) => h("p", {}, `${capitalised(own)}.`)),
  );

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export const empty = (title, ...advice) => h("div.empty", {}, h("h2", {}, title), h("p", {}, advice));

/** @param {string} what */
export const loading = (what) => h("p.loading", { role: "status" }, icon("changing"), what);

/**
 * @param {string} title
 * @param {Child[]} content
 */
export const section = (title, ...content) => h("section", { "data-key": title }, h("h2", {}, title), content);

/**
 * @param {Child} title
 * @param {Child[]} beside
 */
export const heading = (title, ...beside) => h("div.heading", {}, h("h1", { tabindex: -1 }, title), beside);

/**
 * @param {string} name
 * @param {string} reading
 * @param {number} share how much of the bar is filled
 */
export const gauge = (name, reading, share, isTight = share > 0.9) =>
  h(
    "label.gauge",
    {},
    name,
    h("span", {}, reading),
    h("progress", { max: 1, value: Math.min(share, 1), class: isTight && "full" }),
  );

/** @param {Record<string, string>} labels */
export const chips = (labels) =>
  h(
    "ul.chips",
    { "aria-label": "Labels" },
    Object.entries(labels).map(([key, value]) => h("li", {}, `${key}=${value}`)),
  );

/**
 * @param {Child} title
 * @param {string} text a unified diff
 */
export function diff(title, text, isOpen = true) {
  const lines = text.trimEnd().split("\n");
  const kinds = new Map([
    ["+", "ins"],
    ["-", "del"],
    ["@", "span.hunk"],
  ]);
  const count = (/** @type {string} */ sign) => lines.filter((line) => line.startsWith(sign)).length;
  // One element for each run of like lines, so that a long diff can be shown whole.
  const runs = `${text.trimEnd()}\n`.match(/(.)[^\n]*\n(?:\1[^\n]*\n)*/g) ?? [];
  const shown = runs.map((run) => h(kinds.get(run[0]) ?? "span", {}, run));
  return h(
    "details.diff",
    { open: isOpen },
    h("summary", {}, title, h("span.faint", {}, ` +${count("+")} −${count("-")}`)),
    h("pre", {}, shown),
  );
}

/** @type {Record<Sync, [Tone, string]>} */
const SYNC = {
  synced: ["healthy", "Synced"],
  pending: ["changing", "Pending"],
  held: ["waiting", "Held"],
  drifted: ["waiting", "Drifted"],
  failed: ["failing", "Not applied"],
  unseen: ["unknown", "Not seen"],
};

/**
 * A copy's ready count or health, over its sync state.
 * @param {Cell} cell
 * @param {State} state that of its workload, which does not fail while its pods are starting
 */
export function copyState({ health, sync, ready, wanted }, state) {
  const [syncTone, syncWord] = SYNC[sync];
  const unsure = health === "Unknown" && sync === "synced" ? "unknown" : syncTone;
  const tone = health !== "Unhealthy" ? unsure : state === "failing" ? state : "changing";
  const count = wanted === null ? "" : `${ready ?? "?"}/${wanted}`;
  const words = [syncWord, health === "Unhealthy" && count && (state === "failing" ? "unhealthy" : "not ready yet")]
    .filter(Boolean)
    .join(", ");
  return h(
    "span.copy",
    { class: tone, title: `Health: ${health}. ${syncWord}.` },
    icon(tone),
    h("strong", {}, count || health, count && h("span.unseen", {}, " ready")),
    h("small", {}, words),
  );
}

/** @param {string} phase */
export function phaseBadge(phase) {
  /** @type {[Tone, string[]][]} */
  const tones = [
    ["healthy", ["Complete"]],
    ["changing", ["Progressing", "Soaking"]],
    ["waiting", ["WaitingForApproval", "WaitingForWindow", "Paused", "Pending"]],
    ["failing", ["Failed", "RolledBack", "Blocked", "WaitingForMember"]],
  ];
  const words = phase.replace(/(?<=.)[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  return badge(tones.find(([, phases]) => phases.includes(phase))?.[0] ?? "unknown", words);
}
