const TIMEOUT_MS = 15_000;
const GRPC_UNAVAILABLE = 14;
const TOKEN_KEY = `eqclass token ${location.pathname}`;

export class Failed extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let token = stored((storage) => storage.getItem(TOKEN_KEY)) ?? "";

export const hasToken = () => token !== "";

export function setToken(value) {
  token = value;
  stored((storage) => storage.setItem(TOKEN_KEY, value));
}

export async function get(path, query = {}) {
  let response, text;
  try {
    response = await fetch(`ui/data/${path}?${new URLSearchParams(query)}`, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    text = await response.text();
  } catch {
    throw new Failed(0, "no answer");
  }
  let body;
  try {
    body = JSON.parse(text);
  } catch {
    body = null;
  }
  if (response.ok && body) return body;
  // Any other such answer is from a proxy that could not reach eqclass.
  const unreachable = response.status >= 502 && body?.code !== GRPC_UNAVAILABLE;
  throw new Failed(unreachable ? 0 : response.status, body?.message ?? `HTTP ${response.status}`);
}

/** A browser that blocks storage throws. The token then lasts until a reload. */
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}
