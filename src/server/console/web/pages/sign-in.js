// For a browser that the server does not know yet.

import { signInByName, signInWithPassword } from "../api.js";
import { h } from "../dom.js";
import { field, form, input } from "../forms.js";
import { card, facts, go, heading, notice, row } from "../parts.js";
import { sentence } from "../words.js";

const proceed = () => go(location.hash.slice(1).replace("/sign-in", "") || "/");

function passwordForm() {
  const user = input("user", "", { required: true, autofocus: true, autocomplete: "username" });
  const password = input("password", "", { required: true, type: "password", autocomplete: "current-password" });
  const signIn = () => signInWithPassword(user.value.trim(), password.value).then(proceed);
  return card(null,
    !isSecureContext && notice("warn", "This connection has no TLS, so others on the network can read your password."),
    form("Sign in", signIn, [field("Name", user), field("Password", password)]));
}

function nameForm() {
  const user = input("user", "", { required: true, autofocus: true });
  const help = "This server has simple authentication, and believes any name.";
  return card(null, form("Sign in", () => signInByName(user.value.trim()).then(proceed), field("Name", user, help)));
}

function negotiateHelp() {
  const code = (/** @type {string} */ text) => h("code", {}, text);
  const host = location.hostname;
  return card("Your browser has shown no Kerberos ticket",
    h("h3", {}, "1. Get a ticket"),
    h("p", {}, "On the machine of this browser, run ", code("kinit"), ". In a Windows domain you have one already."),
    h("h3", {}, "2. Let the browser show it to this server"),
    facts([
      ["Firefox", ["In ", code("about:config"), ", add ", code(host), " to ", code("network.negotiate-auth.trusted-uris"), "."]],
      ["Chrome, Edge", ["Add ", code(host), " to the policy ", code("AuthServerAllowlist"), ", and start the browser again. On Linux, a first visit only switches Kerberos on."]],
      ["Safari", "It needs no setting."],
    ]),
    h("h3", {}, "3. Use the server's full host name"),
    h("p", {}, "The browser asks for a ticket to ", code(`HTTP/${host}`), ", so an IP address or an alias may not work."),
    row(h("button", { onclick: proceed }, "Try again")));
}

/** @param {import("../api.js").Problem} refusal */
export function signInPage({ schemes, message }) {
  /** @type {[string, () => Child][]} */
  const known = [["Basic", passwordForm], ["PseudoAuth", nameForm], ["Negotiate", negotiateHelp]];
  const ways = known.filter(([scheme]) => schemes.includes(scheme)).map(([, way]) => way());
  const otherwise = card(null, notice("bad", sentence(message)),
    h("p", {}, "Ask an administrator how to reach this server from a browser."), row(h("button", { onclick: proceed }, "Try again")));
  return h("div", "stack narrow", heading("Sign in to Ladle"), ways.length ? ways : otherwise);
}
