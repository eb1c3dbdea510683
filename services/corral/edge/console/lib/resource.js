// Keeps what a page shows up to date. All reading goes through here, so that on every page:
// a late answer never replaces a newer one, nothing is asked in a hidden tab or during an outage,
// and everything is read again afterwards and after each action.

import { get } from "./api.js";
import { identity, isOnline, isVisible } from "./connection.js";
import { useEffect, useRef, useState } from "./preact.js";
import { useStore } from "./store.js";

const RETRY_SECONDS = 2;
const SECONDS_AFTER_REFUSAL = 10;
const MOST_CACHED = 20;

const refreshers = new Set();
const cache = new Map();
identity.subscribe(() => cache.clear());

export const refreshAll = () => Promise.all([...refreshers].map((refresh) => refresh()));

// Repeats `read`, one at a time. `onResult` gets each outcome, and gives the seconds until the next read.
function startPolling(read, patience, onResult) {
  let controller, timer;

  function pause() {
    controller?.abort();
    clearTimeout(timer);
  }

  async function refresh() {
    pause();
    const { signal } = (controller = new AbortController());
    const started = performance.now();
    const result = await read(AbortSignal.any([signal, AbortSignal.timeout(patience * 1000)])).then(
      (data) => ({ data }),
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    // A costly read is repeated less often, so that a tab never keeps the server busy.
    const rest = result.error ? 0 : 2 * (performance.now() - started);
    timer = setTimeout(refresh, Math.max(onResult(result) * 1000, rest));
  }

  refreshers.add(refresh);
  refresh();
  return () => {
    refreshers.delete(refresh);
    pause();
  };
}

function remember(key, data) {
  cache.delete(key);
  cache.set(key, data);
  if (cache.size > MOST_CACHED) cache.delete(cache.keys().next().value);
}

// Gives { data, error, isStale }. `key` names what `read(signal)` reads; without one, nothing is read.
//   every     seconds between reads, or a function that gives them for the data
//   version   when it changes, the data is read again at once
//   patience  seconds after which a read has failed
//   cached    show the data of the last visit until the first read ends, so that Back finds its place
export function useResource(key, read, { every = 5, version, patience = 20, cached = false } = {}) {
  const [state, setState] = useState({});
  const [online, visible] = [useStore(isOnline), useStore(isVisible)];
  const latest = useRef();
  latest.current = { read, every };

  useEffect(() => {
    if (!(key && online && visible)) return undefined;
    const onResult = ({ data, error }) => {
      if (error) {
        const keepsData = (old) => old.key === key && error.status !== 404;
        setState((old) => ({ key, error, data: keepsData(old) ? old.data : undefined }));
        return error.isTemporary ? RETRY_SECONDS : SECONDS_AFTER_REFUSAL;
      }
      setState({ key, data });
      if (cached) remember(key, data);
      const { every } = latest.current;
      return typeof every === "function" ? every(data) : every;
    };
    return startPolling((signal) => latest.current.read(signal), patience, onResult);
  }, [key, version, online, visible]);

  const { data, error } = state.key === key ? state : { data: cached ? cache.get(key) : undefined };
  return { data, error, isStale: !online || Boolean(error) };
}

export const useGet = (route, options) => useResource(route, (signal) => get(route, signal), options);
