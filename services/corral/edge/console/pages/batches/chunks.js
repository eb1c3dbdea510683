// Reads a batch's chunks, and finds the way among them.

import { events, path, withQuery } from "../../lib/api.js";

export const routeOf = (batch) => path`/v1/batches/${batch}`;
export const nameOf = ({ file, number }) => `${file}:${number}`;
export const isSame = (a, b) => a?.file === b?.file && a?.number === b?.number;

// Gives { chunks, isWhole }, without their text. `query` may name a `state` and a `file`.
export async function readChunks(batch, query, { most = Infinity, signal } = {}) {
  const chunks = [];
  for await (const some of events(withQuery(`${routeOf(batch)}/chunks`, query), signal)) {
    chunks.push(...some.chunks);
    if (chunks.length > most) return { chunks: chunks.slice(0, most), isWhole: false };
  }
  return { chunks, isWhole: true };
}

export function countsOf(chunks) {
  const count = (state) => chunks.filter((chunk) => chunk.state === state).length;
  const [flagged, pending] = [count("flagged"), count("pending")];
  return { chunks: chunks.length, ok: chunks.length - flagged - pending, flagged, pending };
}

// The first of `candidates` after `from`, or with `direction` -1 the last before it. It goes round at the
// ends. `known` has chunks of the batch from its start, and so gives the order of its files.
export function neighbourAmong(candidates, from, direction, known) {
  const files = new Map(
    [...new Set([...known, ...candidates].map((chunk) => chunk.file))].map((file, index) => [file, index]),
  );
  const order = (a, b) => files.get(a.file) - files.get(b.file) || a.number - b.number;
  const inOrder = direction > 0 ? candidates : candidates.toReversed();
  return (from && inOrder.find((chunk) => direction * order(chunk, from) > 0)) || inOrder[0];
}
