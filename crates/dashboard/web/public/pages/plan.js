import { ask, causeOf } from "../api.js";
import { h, redraw, typed } from "../dom.js";
import { badge, capitalised, counted, diff, empty, heading, loading, notice, prose } from "../parts.js";

const MAX_BYTES = 2 ** 20;
/** @type {Record<string, Tone>} */
const TONES = { create: "healthy", update: "changing", delete: "failing" };

const form = { yaml: "", namespace: "", lose: "", delete: false };
/** @type {{ isBusy?: boolean, plan?: Plan, cause?: string, asked?: string }} */
let result = {};

/** @param {Event} event */
async function submit(event) {
  event.preventDefault();
  const asked = JSON.stringify(form);
  const isTooLarge = new Blob([asked]).size > MAX_BYTES;
  result = isTooLarge
    ? { cause: "the input is larger than 1 MiB. The command eskadra plan takes more." }
    : { isBusy: true };
  redraw();
  if (isTooLarge) return;
  result = await ask("plan", form).then(
    (plan) => ({ plan, asked }),
    (error) => ({ cause: causeOf(error) }),
  );
  redraw();
}

/** @param {Partial<typeof form>} changes */
function edit(changes) {
  Object.assign(form, changes);
  redraw();
}

/** @param {PlanView} view */
export function plan({ members }) {
  const options = ["", ...members].map((name) => h("option", { value: name }, name || "None"));
  const editor = h("textarea", {
    value: form.yaml,
    spellcheck: "false",
    placeholder: "What you would give to kubectl apply",
    oninput: (event) => edit({ yaml: typed(event) }),
  });
  const namespace = h("input", {
    name: "namespace",
    value: form.namespace,
    placeholder: "default",
    oninput: (event) => edit({ namespace: typed(event) }),
  });
  const lose = h(
    "select",
    { name: "lose", value: form.lose, onchange: (event) => edit({ lose: typed(event) }) },
    options,
  );
  const deletes = h("input", {
    type: "checkbox",
    checked: form.delete,
    onchange: () => edit({ delete: !form.delete }),
  });
  return [
    heading("Plan", h("p.faint", {}, "See what a change would do in each member. Nothing is written.")),
    h(
      "div.planning",
      {},
      h(
        "form.card",
        { onsubmit: submit },
        h("label", {}, "YAML", editor),
        h(
          "div.pair",
          {},
          h("label", {}, "Namespace, if they name none", namespace),
          h("label", {}, "Member to lose", lose),
        ),
        h(
          "div.decide",
          {},
          h("label.tick", {}, deletes, "Delete these objects"),
          h("button.primary", { disabled: result.isBusy }, "Show the plan"),
        ),
      ),
      h("div.result", { "aria-live": "polite" }, outcome()),
    ),
  ];
}

function outcome() {
  const { isBusy, plan, cause, asked } = result;
  if (isBusy) return loading("Simulating it on a copy of the hub");
  if (cause)
    return h(
      "div",
      { role: "alert" },
      notice("failing", h("p", {}, h("strong", {}, "It cannot be planned")), h("p.lines", {}, cause)),
    );
  if (!plan) return empty("What would happen?", "Paste some YAML, or pick a member to lose, or both.");
  const objects = plan.objects.map(({ title, movement, changes, diffs }, place) =>
    h(
      "div.card.change",
      {},
      h("h3", {}, title, movement && h("span.faint", {}, ` ${movement}`)),
      h(
        "ul",
        {},
        changes.map(({ cluster, action, replicas }) =>
          h(
            "li",
            {},
            badge(TONES[action], capitalised(action)),
            h("strong", {}, cluster),
            replicas && `replicas ${replicas.replace("->", "→")}`,
          ),
        ),
      ),
      diffs.map(({ clusters, diff: text }) => diff(`In ${clusters}`, text, place < 3 && text.length < 600)),
    ),
  );
  const [grave, mild] = [true, false].map((is) => plan.warnings.filter((own) => own.includes("DATA ") === is));
  return [
    asked !== JSON.stringify(form) && notice("unknown", "The input has changed since this plan was made."),
    notice(plan.deletes ? "failing" : mild.length > 0 ? "changing" : "healthy", h("strong", {}, plan.summary)),
    plan.scope && notice("unknown", `This covers only the namespaces that you may list: ${plan.scope.join(", ")}.`),
    grave.map((warning) => notice("failing", prose(warning))),
    mild.length > 0 &&
      notice(
        "waiting",
        h("strong", {}, counted(mild.length, "warning")),
        h(
          "ul.bullets",
          {},
          mild.map((own) => h("li", {}, prose(own))),
        ),
      ),
    plan.rollouts.map((rollout) => notice("changing", rollout)),
    objects,
    plan.unlisted > 0 && h("p.faint", {}, prose(`And ${plan.unlisted} more objects, which \`eskadra plan\` lists.`)),
  ];
}
