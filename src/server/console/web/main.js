// Signs in, and shows the page that the address names.

import * as api from "./api.js";
import { fill, h } from "./dom.js";
import { auditPage, rolesPage, serverPage } from "./pages/administration.js";
import { jobFormPage, pastePage } from "./pages/job-form.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { linkFormPage, linksPage } from "./pages/links.js";
import { overviewPage } from "./pages/overview.js";
import { runPage } from "./pages/run.js";
import { schedulePage } from "./pages/schedule.js";
import { signInPage } from "./pages/sign-in.js";
import { tablesPage } from "./pages/tables.js";
import { action, card, empty, heading, link, row, soft, stack, takeMessage } from "./parts.js";
import { sentence } from "./words.js";

const LOADING_DELAY_MS = 200;

/** `#` stands for an id. @type {Record<string, (visit: Visit) => Promise<Child>>} */
const PAGES = {
  "/": overviewPage,
  "/jobs": jobsPage,
  "/jobs/new": jobFormPage,
  "/jobs/paste": pastePage,
  "/jobs/#": jobPage,
  "/jobs/#/edit": jobFormPage,
  "/jobs/#/schedule": schedulePage,
  "/runs/#": runPage,
  "/links": linksPage,
  "/links/new": linkFormPage,
  "/links/#": linkFormPage,
  "/links/#/tables": tablesPage,
  "/server": serverPage,
  "/roles": rolesPage,
  "/audit": auditPage,
  "/sign-in": async () => signInPage(new api.Problem("", 401, [], "PseudoAuth")),
};

const [top, page] = /** @type {[HTMLElement, HTMLElement]} */ (["top", "page"].map((id) => document.getElementById(id)));
let leaving = new AbortController();

/** @param {Session | null} session @param {string} path */
function showHeader(session, path) {
  const places = { "/": "Overview", "/jobs": "Jobs", "/links": "Links" };
  const ofAdministrators = { "/server": "Server", "/roles": "Roles", "/audit": "Audit log" };
  const here = `/${path.split("/")[1]}`.replace("/runs", "/jobs");
  const entries = Object.entries(session ? { ...places, ...(session.is_administrator && ofAdministrators) } : {});
  fill(top,
    h("button", { class: "skip", onclick: () => page.focus() }, "Skip to the page"),
    link("/", [h("img", { src: "console/icon.svg", alt: "" }), "Ladle"], "brand"),
    h("nav", {}, entries.map(([address, text]) => h("a", { href: `#${address}`, "aria-current": address === here && "page" }, text))),
    session && row(
      session.user ? h("span", { id: "user", class: "soft" }, session.user) : link("/sign-in", "Sign in"),
      api.canSignOut() && action("Sign out", page, () => api.signOut().then(show), "plain"),
    ));
}

/** @param {unknown} problem */
function trouble(problem) {
  const status = problem instanceof api.Problem ? problem.status : 0;
  const title = { 403: "You may not see this", 404: "Not found" }[status] ?? "This page cannot be shown";
  const again = h("button", { onclick: show }, "Try again");
  const cause = sentence(problem instanceof Error ? problem.message : String(problem));
  return [heading(title), card(null, empty(cause, "If that is a surprise, ask an administrator.", again, link("/", "Go to the overview", "button")))];
}

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  document.querySelector("dialog")?.close();
  const [path = "/", query] = (location.hash.slice(1) || "/").split(/\?(.*)/);
  const loading = setTimeout(() => signal.aborted || fill(page, h("p", { role: "status" }, soft("Loading…"))), LOADING_DELAY_MS);
  const visit = { key: /\d+/.exec(path)?.[0] ?? "", query: new URLSearchParams(query), signal };
  const missing = () => Promise.reject(new api.Problem("the console has no such page", 404));
  /** @type {Session | null} */
  let session = null;
  let content;
  try {
    session = await api.session();
    content = await (PAGES[path.replace(/\d+/, "#")] ?? missing)({ ...visit, session });
  } catch (problem) {
    const isRefused = !session && problem instanceof api.Problem && [401, 403].includes(problem.status);
    content = isRefused ? signInPage(problem) : trouble(problem);
  }
  clearTimeout(loading);
  if (!signal.aborted) {
    showHeader(session, path);
    fill(page, stack(takeMessage(), content));
    (/** @type {HTMLElement | null} */ (page.querySelector("[autofocus]")) ?? page).focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

addEventListener("hashchange", show);
show();
