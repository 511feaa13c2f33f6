// Requests to the server, and the token that goes with them. Every URL is relative, for a reverse proxy's sake.

const GIVE_UP_MS = 15_000;
// Two consoles may share an origin under different paths.
const TOKEN = `sayso-token ${location.pathname}`;

/** The request may or may not have reached the server. */
export class NoReply extends Error {}
export class BadToken extends Error {}

export function storedToken() {
  return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/** Keep a token, once the server has accepted it. */
export async function signIn(typed, stays) {
  // A header takes only ASCII, and anything else is no token.
  const token = typed.trim().replace(/[^ -~]/g, "?") || "?";
  await request("page/list?view=log&limit=1", {}, token);
  forgetToken();
  (stays ? localStorage : sessionStorage).setItem(TOKEN, token);
}

export function get(path, query = {}) {
  return request(`${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value || value === 0))}`, {});
}

export function post(path, body) {
  return request(path, { method: "POST", body: JSON.stringify(body) });
}

async function request(path, options, token = storedToken()) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  let response, text;
  try {
    response = await fetch(`api/${path}`, { ...options, headers, signal: AbortSignal.timeout(GIVE_UP_MS) });
    text = await response.text();
  } catch {
    throw new NoReply("The server does not answer.");
  }
  const reply = parsed(text);
  if (response.ok && reply) return reply;
  // A reply that is not the console's own comes from a proxy, which does not know what became of the request.
  if (typeof reply?.error !== "string") throw new NoReply(`The server does not answer (status ${response.status}).`);
  throw new (response.status === 401 ? BadToken : Error)(sentence(reply.error));
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function sentence(text) {
  return text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");
}
