// The chunks that the user wants asked again. A batch has one run at a time, and a new one would take the
// place of the one under way. So they wait here until that has ended, whichever page this tab then shows.

import { report } from "../../lib/action.js";
import { get, post } from "../../lib/api.js";
import { isOnline } from "../../lib/connection.js";
import { counted } from "../../lib/format.js";
import { html, useEffect } from "../../lib/preact.js";
import { refreshAll } from "../../lib/resource.js";
import { tabStore } from "../../lib/saved.js";
import { useStore } from "../../lib/store.js";
import { isSame, routeOf } from "./chunks.js";

const CHECK_MILLISECONDS = 1500;

// Each item is { batch, file, number }.
const queue = () => tabStore("rerolls");
const queued = () => queue().value ?? [];

function drop(isDropped) {
  const left = queued().filter((item) => !isDropped(item));
  queue().set(left.length ? left : null);
}

export const forgetRerolls = (batch) => drop((item) => item.batch === batch);

export const useIsQueued = (batch, address) =>
  (useStore(queue()) ?? []).some((item) => item.batch === batch && isSame(item, address));

async function startIfIdle(batch) {
  try {
    if ((await get(routeOf(batch))).state === "running") return;
    const items = queued().filter((item) => item.batch === batch);
    if (!items.length) return; // without chunks, the run would be for the whole batch
    await post(`${routeOf(batch)}/run`, { chunks: items.map(({ file, number }) => ({ file, number })) });
    drop((item) => items.includes(item));
    refreshAll();
  } catch (error) {
    if (error.isTemporary || error.status === 401) return;
    forgetRerolls(batch);
    report(error);
  }
}

let starting = null;

function startQueued() {
  const batches = [...new Set(queued().map((item) => item.batch))];
  starting ??= Promise.all(batches.map(startIfIdle)).finally(() => (starting = null));
  return starting;
}

export function askAgain(batch, address) {
  queue().set([...queued(), { batch, ...address }]);
  return startQueued();
}

// The frame shows it on every page.
export function QueuedRerolls() {
  const count = useStore(queue())?.length ?? 0;
  useEffect(() => {
    if (!count) return undefined;
    const timer = setInterval(() => isOnline.value && startQueued(), CHECK_MILLISECONDS);
    return () => clearInterval(timer);
  }, [count > 0]);
  const words = `${counted(count, "chunk")} will be asked again once the batch is free. Keep this tab open.`;
  return html`<div class="stack" role="status">${count > 0 && html`<p class="note hint">${words}</p>`}</div>`;
}
