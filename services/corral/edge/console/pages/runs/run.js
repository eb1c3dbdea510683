// One run: what it was asked, each step, and its child runs.

import { Approval } from "../../components/approval.js";
import { Button } from "../../components/controls.js";
import { Facts, Figures, Heading, Link, Loaded, Section } from "../../components/display.js";
import { Markdown } from "../../components/markdown.js";
import { path, post, withQuery } from "../../lib/api.js";
import { duration, moment, tokens } from "../../lib/format.js";
import { useLiveRun } from "../../lib/live-run.js";
import { html } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { Input, Progress, Sources } from "./parts.js";
import { RunTable, timeOf } from "./runs.js";
import { Timeline } from "./timeline.js";

const whileUnended = (runs) => (runs.every((run) => run.ended_at) ? 60 : 1.5);

export function RunPage({ name: id }) {
  const found = useGet(path`/v1/runs/${id}`, { every: (run) => whileUnended([run]) });
  return html`
    <div class="page narrow">
      <${Loaded} resource=${found}>${(run) => html`<${Run} run=${run} />`}<//>
    </div>
  `;
}

function Run({ run: polled }) {
  const run = useLiveRun(polled);
  const hasChildren = run.steps.some((step) => step.tool_call?.child_run);
  const children = useGet(hasChildren && withQuery("/v1/runs", { parent: run.id, page_size: 500 }), {
    every: ({ runs }) => whileUnended(runs),
    version: run.steps.length,
  });
  const link = (section, name, text = name) => name && html`<${Link} to=${[section, name]}>${text}<//>`;
  const figures = {
    Started: moment(run.created_at),
    Time: timeOf(run),
    "Host time": duration(run.usage.host_seconds),
    Tokens: tokens(run.usage),
  };
  const facts = {
    Agent: link("agents", run.agent, `${run.agent}, version ${run.agent_version}`),
    "Parent run": link("runs", run.parent),
    Session: link("chat", run.session),
    Schedule: link("schedules", run.schedule),
    User: run.user,
    Labels: Object.entries(run.metadata)
      .map((pair) => pair.join("="))
      .join(", "),
    Changes: run.changes.map((call) => call.name).join(", "),
    Id: html`<code>${run.id}</code>`,
    Trace: run.trace_id && html`<code>${run.trace_id}</code>`,
  };
  return html`
    <${Heading} title="Run" above=${["runs", "Runs"]} state=${run.status}>
      <${Link} class="button" to=${["calls"]} query=${{ run_id: run.id }}>Model calls<//>
      ${
        !run.ended_at &&
        html`
          <${Button} meaning=${run.id} action=${() => post(path`/v1/runs/${run.id}/cancel`)}>Cancel run<//>
        `
      }
    <//>
    <${Input} run=${run} />
    <${Figures} of=${figures} />
    <section class="card stack" aria-label="Timeline">
      <${Timeline} run=${run} />
      ${run.approval_request && html`<${Approval} run=${run} />`}
      ${run.text && html`<${Markdown} text=${run.text} />`}
      <${Progress} run=${run} />
      <${Sources} of=${run.sources} />
    </section>
    ${
      hasChildren &&
      html`
        <${Section} title="Child runs">
          <${Loaded} resource=${children}>
            ${({ runs }) => html`<${RunTable} label="Child runs" runs=${runs.toReversed()} />`}
          <//>
        <//>
      `
    }
    <${Facts} of=${facts} />
  `;
}
