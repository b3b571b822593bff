// Asks before a write. The dialog is outside the live page, so what it will send cannot change while it is open.

import { ask, causeOf } from "./api.js";
import { h } from "./dom.js";
import { failure, loading, notice } from "./parts.js";

/**
 * @param {string} title
 * @param {string} effect
 * @param {Record<string, string | undefined>} request
 */
export function confirmAction(title, effect, request) {
  const reason = /** @type {HTMLInputElement} */ (h("input", { maxlength: 256, autocomplete: "off" }));
  const outcome = h("div", { role: "status" });
  const go = h("button.primary", {}, "Confirm");
  const leave = /** @type {HTMLElement} */ (h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"));
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    go.toggleAttribute("disabled", true);
    leave.textContent = "Close";
    outcome.replaceChildren(loading("Waiting for the hub"));
    try {
      outcome.replaceChildren(notice("healthy", await ask("action", { ...request, reason: reason.value })));
      go.remove();
      reason.disabled = true;
    } catch (error) {
      outcome.replaceChildren(failure(`${causeOf(error)}.`));
      go.toggleAttribute("disabled", false);
    }
    leave.focus();
  };
  const form = h(
    "form",
    { onsubmit },
    h("h2", { id: "question" }, title),
    h("p", {}, effect),
    h("label", {}, "Reason, for the history (optional)", reason),
    outcome,
    h("div.decide", {}, leave, go),
  );
  const dialog = /** @type {HTMLDialogElement} */ (
    h("dialog", { "aria-labelledby": "question", onclose: () => dialog.remove() }, form)
  );
  document.body.append(dialog);
  dialog.showModal();
}
