// Calls to the REST API.

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const RETRY_AFTER_MS = [400, 1200, 3000];
export const LARGEST_PAGE = 1000;

/** `body` is sent as JSON unless it is a FormData. Waits out a server that is briefly busy. */
export async function send(method, path, body, retries = RETRY_AFTER_MS) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const reply = await fetch(path, {
    method,
    headers: isJson ? { "Content-Type": "application/json" } : {},
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (reply.ok) return reply;
  if ([429, 503].includes(reply.status) && retries.length) {
    await new Promise((resolve) => setTimeout(resolve, retries[0]));
    return send(method, path, body, retries.slice(1));
  }
  const problem = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, problem.detail ?? `The server answered ${reply.status}.`);
}

export async function call(...request) {
  const reply = await send(...request);
  return reply.status === 204 ? null : reply.json();
}

export function get(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  return call("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

export const thumbnail = (id) => `/v1/images/${id}/thumbnail`;
