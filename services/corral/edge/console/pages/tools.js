// The tools and skills that the team's runs can use, and which calls wait for approval.

import { Filter, choicesOf } from "../components/controls.js";
import { Badge, Empty, Heading, Loaded, Section, Warnings } from "../components/display.js";
import { Table } from "../components/table.js";
import { show } from "../lib/json.js";
import { html } from "../lib/preact.js";
import { useGet } from "../lib/resource.js";
import { useQuery } from "../lib/router.js";
import { hasWords } from "../lib/search.js";

const KINDS = ["needs approval", "runs at once", "read-only"];

const kindOf = (tool) =>
  tool.needs_approval ? "needs approval" : tool.read_only ? "read-only" : "runs at once";

const matches = (tool, { search, kind }) =>
  (!kind || kindOf(tool) === kind) && hasWords(`${tool.name} ${tool.description} ${tool.source}`, search);

const TOOL_COLUMNS = {
  Tool: (tool) => html`<code>${tool.name}</code>`,
  "What it does": ({ description, input_schema: schema }) => html`
    ${description}
    ${
      Object.keys(schema.properties ?? {}).length > 0 &&
      html`
        <details class="hint">
          <summary>Takes ${Object.keys(schema.properties).join(", ")}</summary>
          <pre tabindex="0">${show(schema)}</pre>
        </details>
      `
    }
  `,
  From: (tool) => tool.source,
  Policy: (tool) => html`<${Badge} state=${kindOf(tool)} />`,
};

const SKILL_COLUMNS = {
  Skill: (skill) => html`<code>${skill.name}</code>`,
  "What it is for": (skill) => html`${skill.description}<${Warnings} of=${skill.warnings} />`,
};

export function ToolsPage() {
  const query = useQuery();
  const [tools, skills] = [useGet("/v1/tools", { every: 10 }), useGet("/v1/skills", { every: 30 })];
  const servers = useGet("/v1/health", { every: 10 }).data?.mcp_servers ?? [];
  const down = servers
    .filter((each) => !each.healthy)
    .map((each) => `The MCP server ${each.name} is down: ${each.error}`);
  return html`
    <div class="page">
      <${Heading} title="Tools" />
      <${Warnings} of=${down} />
      <search class="filters">
        <${Filter} name="search" label="Search" type="search" />
        <${Filter} name="kind" label="Policy" choices=${[["", "Any"], ...choicesOf(KINDS)]} />
      </search>
      <${Loaded} resource=${tools}>
        ${({ tools: all }) => {
          const rows = all.filter((tool) => matches(tool, query));
          return rows.length
            ? html`<${Table} label="Tools" rows=${rows} id="name" columns=${TOOL_COLUMNS} />`
            : html`
                <${Empty} title="No tool matches">
                  More come from <code>mcpServers</code> in the server's config.
                <//>
              `;
        }}
      <//>
      <${Section} title="Skills">
        <${Loaded} resource=${skills}>
          ${({ skills: rows, unusable }) => html`
            ${
              rows.length
                ? html`<${Table} label="Skills" rows=${rows} id="name" columns=${SKILL_COLUMNS} />`
                : html`<p class="muted">The team has none.</p>`
            }
            <${Warnings} of=${unusable.map((each) => `${each.path} is not used: ${each.reason}`)} />
          `}
        <//>
      <//>
    </div>
  `;
}
