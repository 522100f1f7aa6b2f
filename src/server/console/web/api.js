// Requests to the server, under whichever login the user has.

const TOKEN = "ladle.token";
const USER = "ladle.user";

export class Problem extends Error {
  /** @param {string} message @param {number} status 0 without an answer. @param {Finding[]} findings */
  constructor(message, status, findings = [], schemes = "") {
    super(message);
    this.status = status;
    this.findings = findings;
    /** The ways to sign in that the server offers. */
    this.schemes = schemes;
  }
}

/**
 * @param {string} method
 * @param {string} path Relative, so that a proxy may add a prefix.
 * @param {unknown} [body]
 * @param {Record<string, string>} [more] Headers.
 * @returns {Promise<any>}
 */
export async function request(method, path, body, more = {}) {
  const url = new URL(path, location.href);
  const [token, user] = [localStorage.getItem(TOKEN), localStorage.getItem(USER)];
  if (user) {
    url.searchParams.set("user.name", user);
  }
  const headers = { "X-Ladle-Console": "page", ...(token && { "X-Hadoop-Delegation-Token": token }), ...more };
  const reply = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Problem("The server does not answer. Check that it is running, and your network", 0);
  });
  const answer = await reply.json().catch(() => ({}));
  if (reply.ok) {
    return answer;
  }
  const message = answer.message ?? `The server answers ${reply.status}. Its log may say why`;
  throw new Problem(message, reply.status, answer.findings, reply.headers.get("X-Ladle-Sign-In") ?? "");
}

/** @param {string} path @param {Record<string, string | number | null | undefined>} query */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : path;
}

/** @param {string} path @param {Parameters<typeof withQuery>[1]} query */
export const get = (path, query = {}) => request("GET", withQuery(`api/v1/${path}`, query));

/**
 * For whatever may reach a database, which may want the user's own Kerberos ticket.
 * @param {string} method @param {string} path @param {unknown} [body]
 */
export const send = (method, path, body) => request(method, `api/v1/${path}`, body, { "X-Ladle-Console": "ticket" });

/** Every item of a listing. @param {string} path @returns {Promise<any[]>} */
export async function all(path) {
  const items = [];
  for (;;) {
    const page = await get(path, { limit: 1000, skip: items.length });
    items.push(...page.items);
    if (items.length >= page.total || !page.items.length) {
      return items;
    }
  }
}

/** @returns {Promise<Session>} */
export async function session() {
  try {
    return await get("session");
  } catch (problem) {
    if (!(problem instanceof Problem && [401, 403].includes(problem.status) && canSignOut())) {
      throw problem;
    }
    localStorage.clear();
    return get("session");
  }
}

/** The password is sent once, for a token. @param {string} user @param {string} password */
export async function signInWithPassword(user, password) {
  const login = btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
  const answer = await request("GET", "api/v1/session?op=GETDELEGATIONTOKEN", undefined, { Authorization: `Basic ${login}` });
  localStorage.setItem(TOKEN, answer.Token.urlString);
}

/** @param {string} user */
export async function signInByName(user) {
  await request("GET", withQuery("api/v1/session", { "user.name": user }));
  localStorage.setItem(USER, user);
}

export const canSignOut = () => Boolean(localStorage.getItem(TOKEN) ?? localStorage.getItem(USER));

export async function signOut() {
  const token = localStorage.getItem(TOKEN);
  localStorage.clear();
  if (token) {
    await request("PUT", withQuery("api/v1/session", { op: "CANCELDELEGATIONTOKEN", token }));
  }
}
