import { keep } from "../api.js";
import { h, redraw } from "../dom.js";
import { failure, heading } from "../parts.js";

let mistake = "";

/** @param {Event} event */
function submit(event) {
  event.preventDefault();
  const token = String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")).trim();
  mistake = /^[!-~]{1,16384}$/.test(token) ? "" : "that is not a token. Paste it alone, with no other words";
  if (mistake) return redraw();
  keep(token, "tab");
  location.reload();
}

/** @param {Session} session */
export function signIn({ isLocal, refusal }) {
  const cause = mistake || refusal;
  const byLink = [
    heading("Open your link"),
    h(
      "p",
      {},
      "The terminal in which ",
      h("code", {}, "eskadra dashboard"),
      " runs shows a link. Its newest one works once.",
    ),
  ];
  const byToken = [
    heading("Sign in"),
    h("p", {}, "Paste a Kubernetes token for the hub. Its rights decide what you see and do here."),
    h(
      "form",
      { onsubmit: submit },
      h(
        "label",
        {},
        "Token",
        h("input", { name: "token", type: "password", required: true, autocomplete: "off", autofocus: true }),
      ),
      h("button.primary", {}, "Sign in"),
    ),
    h("p.faint", {}, "It stays in this tab. To make one: ", h("code", {}, "kubectl create token ACCOUNT")),
  ];
  return h("div.card.sign-in", {}, isLocal ? byLink : byToken, cause && failure(`${cause}.`));
}
