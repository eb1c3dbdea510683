// corral's public API. The key is kept for this tab only.

export const key = {
  get: () => sessionStorage.getItem("corral-key"),
  set: (value) => sessionStorage.setItem("corral-key", value),
  forget: () => sessionStorage.removeItem("corral-key"),
};

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// As a template's tag, it makes each value one segment.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

// A whole number beyond 2^53 keeps its digits, or an approval would show another id than the one that runs.
const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value,
  );

async function send(method, route, { body, query = {}, headers = {}, signal }) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const authorization = key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
  const response = await fetch(`${route}?${search}`, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...authorization, ...headers },
  });
  if (response.ok) return response;
  const said = await response.json().catch(() => null);
  throw new Refusal(said?.error?.message ?? `The server answered ${response.status}.`, response.status);
}

export async function call(method, route, options) {
  return parse(await (await send(method, route, options)).text());
}

// Wraps a read whose calls may overlap. Each gives the last call's answer, so a slow one draws nothing stale.
export function newest(read) {
  let last;
  return async () => {
    last = read();
    for (;;) {
      const awaited = last;
      const answer = await awaited;
      if (awaited === last) return answer;
    }
  };
}

// Server-sent events. The browser's own EventSource can send neither a key nor a body.
export async function* events(method, route, options) {
  const reader = (await send(method, route, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  try {
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      const lines = (pending + part.value).split("\n");
      pending = lines.pop();
      for (const line of lines.filter((each) => each.startsWith("data: "))) {
        const data = parse(line.slice("data: ".length));
        if (data.error) throw new Refusal(data.error.message, 503);
        yield data;
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
