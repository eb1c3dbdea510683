// One session's messages, and the form for the next.

import { Empty, Loaded } from "../../components/display.js";
import { get, withQuery } from "../../lib/api.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../../lib/preact.js";
import { useResource } from "../../lib/resource.js";
import { Composer } from "./composer.js";
import { Exchange } from "./exchange.js";

const AT_A_TIME = 20;

// The newest `most` runs, oldest first.
async function readRuns(session, most, signal) {
  const runs = [];
  let token = "";
  do {
    const query = { session, with_steps: true, page_size: AT_A_TIME, page_token: token };
    const page = await get(withQuery("/v1/runs", query), signal);
    runs.push(...page.runs);
    token = page.next_page_token;
  } while (token && runs.length < most);
  return { runs: runs.reverse(), hasEarlier: Boolean(token) };
}

const activeOf = (runs) => runs.find((run) => !run.ended_at);

// With `agent`, the user cannot choose another. `onBegun` is called once the session has a message.
export function Conversation({ session, agent, onBegun }) {
  const [most, setMost] = useState(AT_A_TIME);
  const found = useResource(`conversation/${session}`, (signal) => readRuns(session, most, signal), {
    every: ({ runs }) => (activeOf(runs) ? 1.5 : 3),
    version: most,
  });
  const runs = found.data?.runs ?? [];
  const active = activeOf(runs);
  const { scroller, scrollToEnd } = useEndInView();
  useEffect(() => {
    if (runs.length) onBegun?.();
  }, [runs.length > 0]);

  return html`
    <div class="conversation">
      <div class="messages" ref=${scroller} role="region" aria-label="Messages" tabindex="0">
        <div>
          <${Loaded} resource=${found}>
            ${({ hasEarlier }) => html`
              ${
                hasEarlier &&
                html`
                  <button type="button" onClick=${() => setMost(most + AT_A_TIME)}>
                    Show earlier messages
                  </button>
                `
              }
              ${
                !runs.length &&
                html`
                  <${Empty} title="Ask something">
                    Each call of a tool shows here, and a risky one waits for you.
                  <//>
                `
              }
              ${runs.map(
                (run) => html` <${Exchange} key=${run.id} run=${run} isFollowed=${run === active} /> `,
              )}
            `}
          <//>
        </div>
      </div>
      <${Composer}
        session=${session}
        agent=${agent}
        newest=${runs.at(-1)}
        active=${active}
        onSent=${scrollToEnd}
      />
    </div>
  `;
}

// Keeps a growing list scrolled to its end, unless the reader has scrolled up.
function useEndInView() {
  const scroller = useRef();
  const scrollToEnd = () => scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  useLayoutEffect(() => {
    const element = scroller.current;
    let lastEnd = 0;
    const observer = new ResizeObserver(() => {
      if (element.scrollTop >= lastEnd - 60) scrollToEnd();
      lastEnd = element.scrollHeight - element.clientHeight;
    });
    observer.observe(element);
    observer.observe(element.firstElementChild);
    return () => observer.disconnect();
  }, []);
  return { scroller, scrollToEnd };
}
