// The team's runs, with a search and filters.

import { Filter, choicesOf } from "../../components/controls.js";
import { Badge, Empty, Heading, Link, Loaded } from "../../components/display.js";
import { Pager, Table, usePageToken } from "../../components/table.js";
import { withQuery } from "../../lib/api.js";
import { brief, duration, moment, number, secondsBetween } from "../../lib/format.js";
import { html } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { useFilters } from "../../lib/router.js";

const STATUSES = ["running", "waiting", "succeeded", "failed", "cancelled"];

export const timeOf = (run) => (run.ended_at ? duration(secondsBetween(run.created_at, run.ended_at)) : "–");

export function RunsPage() {
  const filters = useFilters();
  const found = useGet(withQuery("/v1/runs", { ...filters, page_token: usePageToken() }), {
    every: 3,
    cached: true,
  });
  const nothing = Object.keys(filters).length
    ? html`<${Empty} title="No run matches">Loosen the filters. All but the search go by a whole name.<//>`
    : html`
        <${Empty} title="No runs yet">
          Start one in <${Link} to=${["chat"]}>Chat<//>, or with <code>corral run</code>.
        <//>
      `;
  return html`
    <div class="page">
      <${Heading} title="Runs" />
      <search class="filters">
        <${Filter} name="search" label="Search" type="search" placeholder="Words in the input" />
        <${Filter} name="status" label="Status" choices=${[["", "Any"], ...choicesOf(STATUSES)]} />
        <${Filter} name="agent" label="Agent" />
        <${Filter} name="user" label="User" />
        <${Filter} name="session" label="Session" />
        <${Filter} name="schedule" label="Schedule" />
      </search>
      <${Loaded} resource=${found}>
        ${({ runs, next_page_token: next }) => html`
          ${runs.length ? html`<${RunTable} label="Runs" runs=${runs} />` : nothing}
          <${Pager} next=${next} />
        `}
      <//>
    </div>
  `;
}

export function RunTable({ label, runs }) {
  const columns = {
    Input: (run) => html`
      <${Link} to=${["runs", run.id]}>${brief(run.input)}<//>
      ${run.parent && html`<span class="hint">child run</span>`}
    `,
    Status: ({ status, warnings }) => html`
      <${Badge} state=${status} />
      ${warnings.length > 0 && html`<span title=${warnings.join("\n")}> <${Badge} state="warning" /></span>`}
    `,
    Agent: runs.some((run) => run.agent) && ((run) => run.agent),
    Model: (run) => run.model,
    Started: (run) => html`<time>${moment(run.created_at)}</time>`,
    Time: timeOf,
    Tokens: (run) => number(run.usage.prompt_tokens + run.usage.output_tokens),
  };
  return html`
    <${Table} label=${label} rows=${runs} id="id" columns=${columns} numeric=${["Time", "Tokens"]} />
  `;
}
