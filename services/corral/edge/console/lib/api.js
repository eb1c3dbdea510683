// Requests to corral's public API.

import { parse } from "./json.js";
import { Store } from "./store.js";

// It is kept for this tab only.
export const apiKey = {
  get: () => sessionStorage.getItem("corral-key"),
  set: (value) => sessionStorage.setItem("corral-key", value),
  forget: () => sessionStorage.removeItem("corral-key"),
};

// `status` is 0 when no answer came from corral.
class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get isTemporary() {
    return this.status === 0 || this.status >= 500;
  }
}

// The last failure of any request. connection.js takes it as a reason to check on the server.
export const lastFailure = new Store(null);

// As a template's tag, it makes each value one segment of the path.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

// Empty values are left out.
export function withQuery(route, query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return search ? `${route}?${search}` : route;
}

function failed(message, status) {
  const error = new ApiError(message, status);
  lastFailure.set(error);
  return error;
}

// Awaits the network. If the caller itself has aborted, that is no failure of corral's.
async function received(promise, signal) {
  try {
    return await promise;
  } catch (error) {
    if (signal?.aborted && signal.reason.name === "AbortError") throw error;
    throw failed(signal?.aborted ? "corral took too long to answer." : "No answer came from corral.", 0);
  }
}

async function send(method, route, { body, headers, signal }) {
  const authorization = apiKey.get() && { Authorization: `Bearer ${apiKey.get()}` };
  const sending = fetch(route, {
    method,
    signal,
    cache: "no-store", // or the browser would queue equal requests of several tabs behind each other
    body: body && JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...authorization, ...headers },
  });
  const response = await received(sending, signal);
  if (response.ok) return response;
  const message = (await response.json().catch(() => null))?.error?.message;
  if (message) throw failed(message, response.status);
  // Without corral's own error body, it is a proxy that answers.
  throw failed(`The server answered ${response.status}.`, response.status > 500 ? 0 : response.status);
}

export async function request(method, route, options = {}) {
  const text = await received((await send(method, route, options)).text(), options.signal);
  return text ? parse(text) : null;
}

export const get = (route, signal) => request("GET", route, { signal });
export const post = (route, body = {}, signal) => request("POST", route, { body, signal });
export const put = (route, body) => request("PUT", route, { body });
export const remove = (route) => request("DELETE", route);

// Server-sent events. The browser's own EventSource cannot send a key.
export async function* events(route, signal) {
  const reader = (await send("GET", route, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  try {
    for (;;) {
      const { value, done } = await received(reader.read(), signal);
      if (done) return;
      const lines = (pending + value).split("\n");
      pending = lines.pop();
      for (const line of lines.filter((each) => each.startsWith("data: "))) {
        const data = parse(line.slice("data: ".length));
        if (data.error) throw failed(data.error.message, 503);
        yield data;
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
