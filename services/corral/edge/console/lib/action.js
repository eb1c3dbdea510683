// Everything that changes something on the server goes through here, so that it happens once, and only as
// meant.

import { useLayoutEffect, useReducer, useRef } from "./preact.js";
import { refreshAll } from "./resource.js";
import { Store } from "./store.js";

// Longer than the gap in a double click or a double tap.
const PAUSE_MILLISECONDS = 500;

// Why the last action failed.
export const problem = new Store("");

export function report(error) {
  const doubt = error.status === 0 ? " It may or may not have gone through." : "";
  problem.set(error.message + doubt);
  if (error instanceof TypeError) reportError(error); // a fault of the console's own
}

// Gives { run, isBusy, isReady }. `run` does nothing while `work` is under way, nor for a moment after it.
//
// `meaning` is for a control that can appear or change under the pointer, such as Approve, or Pause that
// turns into Resume. It also pauses when it appears and whenever `meaning` changes, so that nobody acts on
// what they have not seen.
export function useAction(work, meaning) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const state = useRef({ isBusy: false, pause: null }).current;

  function pause() {
    clearTimeout(state.pause);
    state.pause = setTimeout(() => {
      state.pause = null;
      redraw();
    }, PAUSE_MILLISECONDS);
    redraw();
  }

  useLayoutEffect(() => {
    if (meaning !== undefined) pause();
  }, [meaning]);

  async function run() {
    if (state.isBusy || state.pause) return;
    state.isBusy = true;
    problem.set("");
    redraw();
    try {
      await work();
    } catch (error) {
      if (error.status !== 401) report(error); // the sign-in page explains that one
    }
    await refreshAll(); // after a failure too: it may be that the page was out of date
    state.isBusy = false;
    pause();
  }

  return { run, isBusy: state.isBusy, isReady: !state.isBusy && !state.pause };
}

// The second half of a double click, and a held key, press no button: another may have taken the first one's
// place.
export function ignoreRepeatedPresses() {
  const ignore = (event) => {
    if (!event.target.closest?.("button:not([data-repeats])")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", (event) => event.detail > 1 && ignore(event), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event), true);
}
