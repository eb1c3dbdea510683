// Every call of the team that waits for a person.

import { Approval } from "../components/approval.js";
import { Empty, Heading, Link, Loaded } from "../components/display.js";
import { get, withQuery } from "../lib/api.js";
import { brief, moment } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { useResource } from "../lib/resource.js";

async function readWaiting(signal) {
  const runs = [];
  let token = "";
  do {
    const page = await get(
      withQuery("/v1/runs", { status: "waiting", page_size: 500, page_token: token }),
      signal,
    );
    runs.push(...page.runs);
    token = page.next_page_token;
  } while (token);
  // A child's request is its parent's too. The oldest comes first, so that a new one moves no button.
  return runs
    .filter((run) => run.approval_request && !run.parent)
    .sort((a, b) => new Date(a.approval_request.expires_at) - new Date(b.approval_request.expires_at));
}

// The frame reads them, since its menu shows their number.
export const useWaitingRuns = () => useResource("waiting runs", readWaiting, { every: 3 });

export const ApprovalsPage = ({ waiting }) => html`
  <div class="page narrow">
    <${Heading} title="Approvals" />
    <${Loaded} resource=${waiting}>
      ${(runs) =>
        runs.length
          ? runs.map((run, position) => html`<${Request} key=${run.id} run=${run} position=${position} />`)
          : html`
              <${Empty} title="Nothing waits for approval">
                A risky call of any of the team's runs waits here. <${Link} to=${["tools"]}>Tools<//> shows
                which tools ask.
              <//>
            `}
    <//>
  </div>
`;

const Request = ({ run, position }) => html`
  <article class="card stack">
    <div>
      <h2><${Link} to=${["runs", run.id]}>${brief(run.input, 200)}<//></h2>
      <p class="hint">
        ${moment(run.created_at)} ${run.agent && ` · agent ${run.agent}`} ${run.user && ` · for ${run.user}`}
        ${run.schedule && ` · schedule ${run.schedule}`}
        ${run.session && html`· <${Link} to=${["chat", run.session]}>Open the conversation<//>`}
      </p>
    </div>
    <${Approval} run=${run} position=${position} />
  </article>
`;
