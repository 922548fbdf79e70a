// Calls to coupond, and the key that they carry.

const keyItem = "coupond-admin-key";
const answerWithinMs = 20_000;

// A Refusal is an error that is fit to show. It has no code if it is not coupond's.
export class Refusal extends Error {
  constructor(detail, code) {
    super(detail);
    this.code = code;
  }
}

export const key = {
  get: () => sessionStorage.getItem(keyItem),
  set: (value) => sessionStorage.setItem(keyItem, value),
  forget: () => sessionStorage.removeItem(keyItem),
};

// session gets a "refused" event when the server wants another key.
export const session = new EventTarget();

// parseJSON keeps numbers that a double would round, such as a 64-bit ID in metadata.
export function parseJSON(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? JSON.rawJSON(context.source) : value);
}

// fetch sends each character of a header as one byte, and the server reads UTF-8.
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text));

async function send(method, path, { body, user, version, signal }) {
  const headers = {};
  if (key.get()) headers["Authorization"] = asHeader(`Bearer ${key.get()}`);
  if (user) headers["X-User-Id"] = asHeader(user);
  if (version) headers["If-Match"] = `"${version}"`;
  if (body) headers["Content-Type"] = "application/json";

  const response = await fetch(path, { method, headers, signal, cache: "no-store", body: JSON.stringify(body) })
    .catch(() => { throw noAnswer(method); });
  if (response.ok) return response;

  const problem = await response.json().catch(() => null);
  const refusal = new Refusal(problem?.detail || `The server answered with status ${response.status}.`, problem?.code);
  if (response.status === 401 || response.status === 403) {
    session.dispatchEvent(new CustomEvent("refused", { detail: refusal }));
  }
  throw refusal;
}

const noAnswer = (method) =>
  new Refusal(method === "GET" ? "coupond did not answer." : "coupond did not answer. The change may have been made.");

// call returns the JSON answer. The path is relative, as a proxy may add a prefix.
export async function call(method, path, options = {}) {
  const response = await send(method, path, { ...options, signal: AbortSignal.timeout(answerWithinMs) });
  return parseJSON(await response.text().catch(() => { throw noAnswer(method); }));
}

// download has no time limit, and returns nothing of a file that was cut off.
export async function download(path) {
  const response = await send("GET", path, {});
  return response.blob().catch(() => { throw new Refusal("The export broke off, so nothing was saved. Try again."); });
}

export const couponPath = (ref, rest = "") => `coupons/${encodeURIComponent(ref)}${rest}`;

// query leaves out the parameters that have no value.
export const query = (parameters) => `?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
