// Adds to a polled run what only its stream has: the text being written, and each step at once.
//
// A browser has six connections to a server for all its tabs. So a stream is open only while the run is at
// work and the tab is in view, and only in the few tabs that were used last. The others go by their polling.

import { events, path, withQuery } from "./api.js";
import { isOnline, isVisible } from "./connection.js";
import { randomName } from "./idempotency.js";
import { useEffect, useState } from "./preact.js";
import { refreshAll } from "./resource.js";
import { Store, useStore } from "./store.js";

const MOST_STREAMING_TABS = 3;
const RETRY_MILLISECONDS = 1000;
const STATUS_AFTER = { approval_request: "waiting", result_request: "waiting" };

const thisTab = randomName();
const allTabs = new BroadcastChannel("corral-streams");
const newerTabs = new Set();
const mayStream = new Store(true);

allTabs.onmessage = ({ data: tab }) => mayStream.set(newerTabs.add(tab).size < MOST_STREAMING_TABS);

function claimStream() {
  newerTabs.clear();
  mayStream.set(true);
  allTabs.postMessage(thisTab);
}

// `steps` is by index, with holes. `text` and `doing` are about the step at `index`, which is not stored yet.
const NOTHING = { steps: [], index: -1, text: "", doing: "" };

function after(live, event, from) {
  if (event.started) return { ...live, index: from, text: "", doing: "" };
  if (event.reset) return { ...live, text: "" };
  if (event.delta) return { ...live, text: live.text + event.delta, doing: "" };
  if (event.thinking) return { ...live, doing: "Thinking…" };
  if (event.notice) return { ...live, doing: event.notice };
  if (!event.step) return live;
  const steps = Object.assign(live.steps.slice(), { [event.step.index]: event.step });
  return { ...NOTHING, steps, index: event.step.index + 1 };
}

function withSteps(run, streamed) {
  const steps = [...run.steps];
  while (streamed[steps.length]) steps.push(streamed[steps.length]);
  if (steps.length === run.steps.length) return run;
  const { kind, end, approval_request } = steps.at(-1);
  return { ...run, status: STATUS_AFTER[kind] ?? "running", ...end, steps, approval_request };
}

async function follow(runId, from, onEvent, signal) {
  while (!signal.aborted) {
    try {
      for await (const event of events(
        withQuery(path`/v1/runs/${runId}/events`, { from_index: from }),
        signal,
      ))
        onEvent(event);
    } catch {
      // The run's polling shows what is wrong.
    }
    await new Promise((wake) => setTimeout(wake, RETRY_MILLISECONDS));
  }
}

// Gives the run, with `text` and `doing`. A page that shows several runs passes `isFollowed` for one of them.
export function useLiveRun(polled, isFollowed = true) {
  const [live, setLive] = useState(NOTHING);
  const run = withSteps(polled, live.steps);
  const [online, visible, allowed] = [useStore(isOnline), useStore(isVisible), useStore(mayStream)];
  const isWanted = isFollowed && run.status === "running" && online && visible;

  useEffect(() => {
    if (!isWanted) return undefined;
    claimStream();
    addEventListener("focus", claimStream);
    return () => removeEventListener("focus", claimStream);
  }, [isWanted]);

  useEffect(() => {
    if (!(isWanted && allowed)) return undefined;
    const [controller, from] = [new AbortController(), run.steps.length];
    const onEvent = (event) => {
      setLive((old) => after(old, event, from));
      if (event.step?.end || event.step?.approval_request) refreshAll();
    };
    follow(run.id, from, onEvent, controller.signal);
    return () => controller.abort();
  }, [run.id, isWanted, allowed]);

  const { text, doing } = live.index === run.steps.length ? live : NOTHING;
  return { ...run, text, doing };
}
