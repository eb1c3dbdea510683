// The team's agents, and the page that makes one.

import { Empty, Heading, Link, Loaded } from "../../components/display.js";
import { Table } from "../../components/table.js";
import { brief, moment } from "../../lib/format.js";
import { html } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { useQuery } from "../../lib/router.js";
import { AgentForm } from "./form.js";

const COLUMNS = {
  Agent: (agent) => html`
    <${Link} to=${["agents", agent.name]}>${agent.name}<//>
    ${agent.in_config && html`<span class="hint">in the config</span>`}
  `,
  Description: (agent) => brief(agent.description, 160),
  Model: (agent) => agent.model ?? "Automatic",
  Tools: ({ tools }) => (tools ? brief(tools.join(", ")) || "None" : "All"),
  Version: (agent) => agent.version,
  Changed: (agent) => html`<time>${moment(agent.created_at)}</time>`,
};

export function AgentsPage() {
  const found = useGet("/v1/agents");
  if (useQuery().new)
    return html`
      <div class="page narrow">
        <${Heading} title="New agent" above=${["agents", "Agents"]} /><${AgentForm} />
      </div>
    `;
  return html`
    <div class="page">
      <${Heading} title="Agents">
        <${Link} class="button primary" to=${["agents"]} query=${{ new: "1" }}>New agent<//>
      <//>
      <${Loaded} resource=${found}>
        ${({ agents }) =>
          agents.length
            ? html`
                <${Table} label="Agents" rows=${agents} id="name" columns=${COLUMNS} numeric=${["Version"]} />
              `
            : html`
                <${Empty} title="No agents yet">
                  An agent is a name for instructions, a model and the tools that it may use.
                <//>
              `}
      <//>
    </div>
  `;
}
