import { h, typed } from "../dom.js";
import { badge, capitalised, copyState, counted, empty, heading, prose, whereabouts, workloadLink } from "../parts.js";
import { amend, link, linkWith, route } from "../route.js";

/** @param {MatrixView} view */
export function workloads(view) {
  const { found, total } = view;
  const count =
    found === total ? counted(total, "workload") : `${found.toLocaleString("en")} of ${counted(total, "workload")}`;
  const none = total
    ? empty("Nothing matches", h("a", { href: link("workloads") }, "Clear the filters"))
    : empty(
        "No workloads to show",
        prose(
          "Apply manifests and a PropagationPolicy to the hub. If there are some, you may lack the role `eskadra-viewer` in their namespace.",
        ),
      );
  return [
    heading("Workloads", h("p.faint", { role: "status" }, count)),
    filters(view),
    found ? [matrix(view), pager(view)] : none,
  ];
}

/** @param {string} label */
export const search = (label) =>
  h("input", {
    type: "search",
    "aria-label": label,
    placeholder: `${label}  ( / )`,
    maxlength: 200,
    value: route().query.get("q") ?? "",
    oninput: (event) => amend({ q: typed(event), page: "" }),
  });

/** @param {MatrixView} view */
function filters({ namespaces, kinds, clusters }) {
  /** @type {[string, string[]][]} */
  const lists = [
    ["namespace", namespaces],
    ["kind", kinds],
    ["cluster", clusters],
    ["state", ["healthy", "changing", "waiting", "failing"]],
  ];
  const menus = lists.map(([name, known]) => {
    const value = route().query.get(name) ?? "";
    const options = [...new Set(["", ...known, value])].map((own) =>
      h("option", { value: own }, (name === "state" ? capitalised(own) : own) || `Any ${name}`),
    );
    const onchange = (/** @type {Event} */ event) => location.assign(linkWith({ [name]: typed(event), page: "" }));
    return h("select", { "aria-label": capitalised(name), name, value, onchange, class: value && "set" }, options);
  });
  return h("search.filters", {}, search("Search by name, kind or namespace"), menus);
}

/** @param {MatrixView} view */
function matrix({ rows, columns }) {
  const head = columns.map(({ name, isDown }) =>
    h("th", { scope: "col" }, name, isDown && badge("failing", "Not ready")),
  );
  const body = rows.map(({ label, trouble, cells }) => {
    const byCluster = new Map(cells.map((cell) => [cell.cluster, cell]));
    const places = columns.map(({ name }) => {
      const cell = byCluster.get(name);
      return cell ? h("td", { "data-cluster": name }, copyState(cell, label.state)) : h("td.absent");
    });
    return h(
      "tr",
      { "data-key": label.id },
      h("th", { scope: "row" }, workloadLink(label), h("small", {}, whereabouts(label))),
      h("td.state", {}, badge(label.state), trouble && h("small", { title: trouble }, trouble)),
      places,
    );
  });
  const corner = ["Workload", "State"].map((title) => h("th", { scope: "col" }, title));
  return h(
    "div.card.matrix",
    { tabindex: 0, role: "region", "aria-label": "Workloads by cluster" },
    h("table", {}, h("thead", {}, h("tr", {}, corner, head)), h("tbody", {}, body)),
  );
}

/** @param {MatrixView} view */
function pager({ page, pages }) {
  const step = (/** @type {number} */ to, /** @type {string} */ word) =>
    h(
      "button",
      { disabled: to < 1 || to > pages, onclick: () => location.assign(linkWith({ page: String(to) })) },
      word,
    );
  return (
    pages > 1 &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      step(page - 1, "Previous"),
      `Page ${page} of ${pages}`,
      step(page + 1, "Next"),
    )
  );
}
