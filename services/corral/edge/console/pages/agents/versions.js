// An agent's versions: what each one changed, and the way back to it.

import { Button } from "../../components/controls.js";
import { Facts, Loaded, Section, Text } from "../../components/display.js";
import { Pager, usePageToken } from "../../components/table.js";
import { path, post, withQuery } from "../../lib/api.js";
import { moment } from "../../lib/format.js";
import { html } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { LABELS, changesBetween, fieldsOf } from "./settings.js";

export function Settings({ agent }) {
  const fields = fieldsOf(agent);
  const shown = (value) =>
    Array.isArray(value) ? value.join(", ") || "None" : value && html`<${Text}>${value}<//>`;
  const facts = Object.fromEntries(
    Object.entries(LABELS).map(([name, label]) => [label, shown(fields[name])]),
  );
  return html`
    <${Facts}
      of=${{ ...facts, Model: facts.Model || "Automatic", Tools: facts.Tools ?? "All that the team has" }}
    />
  `;
}

function changeIn(version, previous) {
  if (!previous) return version.version === 1 ? "The first" : "";
  const names = changesBetween(fieldsOf(previous), fieldsOf(version));
  return names.length ? `Changed ${names.map((name) => LABELS[name].toLowerCase()).join(", ")}` : "";
}

export function Versions({ agent }) {
  const route = path`/v1/agents/${agent.name}`;
  const found = useGet(withQuery(`${route}/versions`, { page_token: usePageToken() }), {
    every: 60,
    version: agent.version,
  });
  const item = (each, index, all) => html`
    <details key=${each.version}>
      <summary>
        <strong>Version ${each.version}</strong> ·
        ${[moment(each.created_at), changeIn(each, all[index + 1])].filter(Boolean).join(" · ")}
      </summary>
      <div class="stack">
        <${Settings} agent=${each} />
        ${
          !agent.in_config &&
          each.version !== agent.version &&
          html`
            <div>
              <${Button} meaning=${index} action=${() => post(`${route}/restore`, { version: each.version })}>
                Restore version ${each.version}
              <//>
            </div>
          `
        }
      </div>
    </details>
  `;
  return html`
    <${Section} title="Versions">
      <${Loaded} resource=${found}>
        ${({ versions, next_page_token: next }) => html`
          <div class="card list">${versions.map(item)}</div>
          <${Pager} next=${next} />
        `}
      <//>
    <//>
  `;
}
