// The records of model calls and refusals, and those of one request.

import { Filter, choicesOf } from "../components/controls.js";
import { Badge, Empty, Facts, Fold, Heading, Link, Loaded } from "../components/display.js";
import { FailedHosts, whyThisHost } from "../components/hosts.js";
import { Pager, Table, usePageToken } from "../components/table.js";
import { path, withQuery } from "../lib/api.js";
import { counted, duration, moment, number, tokens } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { useGet } from "../lib/resource.js";
import { useFilters } from "../lib/router.js";

const OUTCOMES = ["ok", "stored", "refused", "failed", "cancelled"];
const MORE_FILTERS = {
  user: "User",
  agent: "Agent",
  key_id: "Key id",
  run_id: "Run id",
  batch: "Batch",
  alias: "Alias",
  request_id: "Request id",
};

// A time that is typed is in the browser's zone.
const withOffset = (typed) => typed && (new Date(typed).toJSON() ?? typed);

const hostsOf = (call) =>
  [...new Set([...call.failed_attempts.map((each) => each.host), call.host])].filter(Boolean);

const ending = (call) => html`
  <${Badge} state=${call.outcome} />
  ${call.outcome !== "ok" && html`<span class="hint">${call.reason}</span>`}
  ${call.repeats > 0 && html`<span class="hint">and ${number(call.repeats)} more</span>`}
`;

export function CallsPage({ me }) {
  const filters = useFilters();
  const [hasMoreOpen] = useState(Object.keys(MORE_FILTERS).some((name) => filters[name]));
  const times = { since: withOffset(filters.since), until: withOffset(filters.until) };
  const found = useGet(withQuery("/v1/calls", { ...filters, ...times, page_token: usePageToken() }), {
    cached: true,
  });
  const columns = {
    Started: (call) =>
      html`<${Link} to=${["calls", call.id]}><time>${moment(call.started_at, "medium")}</time><//>`,
    Team: me.teams.length > 1 && ((call) => call.team),
    For: (call) => [call.user, call.agent, call.batch].filter(Boolean).join(" · ") || call.route,
    Model: (call) => call.model || call.alias,
    Hosts: (call) => hostsOf(call).join(", "),
    Wait: (call) => duration(call.wait_seconds),
    Took: (call) => duration(call.seconds),
    Tokens: (call) => number(call.prompt_tokens + call.output_tokens),
    Ended: ending,
  };
  return html`
    <div class="page">
      <${Heading} title="Calls" />
      <search class="stack">
        <div class="filters">
          <${Filter} name="outcome" label="Outcome" choices=${[["", "Any"], ...choicesOf(OUTCOMES)]} />
          ${
            me.teams.length > 1 &&
            html` <${Filter} name="team" label="Team" choices=${[["", "All"], ...choicesOf(me.teams)]} /> `
          }
          <${Filter} name="model" label="Model" />
          <${Filter} name="host" label="Host" />
          <${Filter} name="since" label="From" type="datetime-local" />
          <${Filter} name="until" label="Until" type="datetime-local" />
        </div>
        <details open=${hasMoreOpen}>
          <summary>More filters</summary>
          <div class="filters">
            ${Object.entries(MORE_FILTERS).map(
              ([name, label]) => html` <${Filter} name=${name} label=${label} /> `,
            )}
          </div>
        </details>
      </search>
      <${Loaded} resource=${found}>
        ${({ calls, next_page_token: next }) => html`
          ${
            calls.length
              ? html`
                  <${Table}
                    label="Calls"
                    rows=${calls}
                    columns=${columns}
                    numeric=${["Wait", "Took", "Tokens"]}
                  />
                `
              : html`
                  <${Empty} title="No such call is on record">
                    A call has a record once it has ended. Each filter goes by a whole name.
                  <//>
                `
          }
          <${Pager} next=${next} />
        `}
      <//>
    </div>
  `;
}

export function CallPage({ name: id }) {
  const draw = ({ earlier, ...last }) => html`
    <p class="muted">
      <code>${id}</code>: ${counted(earlier.length + 1, "call")}
      ${
        earlier.length > 0 &&
        html` (newest first) <${Link} to=${["calls"]} query=${{ request_id: id }}>List them all<//> `
      }
    </p>
    ${[last, ...earlier].map((call) => html`<${Call} key=${call.started_at} call=${call} />`)}
  `;
  return html`
    <div class="page narrow">
      <${Heading} title="Request" above=${["calls", "Calls"]} />
      <${Loaded} resource=${useGet(path`/v1/calls/${id}`, { every: 15 })}>${draw}<//>
    </div>
  `;
}

function Call({ call }) {
  const parts = {
    "waiting for a slot": call.wait_seconds,
    "loading the model": call.load_seconds,
    "to the first token": call.first_token_seconds,
  };
  const facts = {
    Route: call.route,
    Team: call.team,
    Key: call.key_id,
    User: call.user,
    Agent: call.agent,
    Run: call.run_id && html`<${Link} to=${["runs", call.run_id]}>${call.run_id}<//>`,
    Batch: call.batch,
    Alias: call.alias,
    Model: call.model,
    Tried: call.failed_attempts.length > 0 && html`<${FailedHosts} of=${call.failed_attempts} />`,
    Host: call.host && `${call.host} ${whyThisHost(call.host_reason)}`,
    Tokens: tokens(call) + (call.cached_tokens ? `; ${number(call.cached_tokens)} were cached` : ""),
    Took: [
      duration(call.seconds),
      ...Object.entries(parts).flatMap(([what, seconds]) => (seconds ? `${duration(seconds)} ${what}` : [])),
    ].join("; "),
    Status: `${call.status} ${call.reason}`,
  };
  return html`
    <section class="card stack">
      <div class="row">
        <h2>${moment(call.started_at, "medium")}</h2>
        <span>${ending(call)}</span>
      </div>
      ${call.error && html`<p class="note" data-tone="bad">${call.error}</p>`}
      <${Facts} of=${facts} />
      ${call.prompt && html`<${Fold} title="Prompt">${call.prompt}<//>`}
      ${call.answer && html`<${Fold} title="Answer">${call.answer}<//>`}
    </section>
  `;
}
