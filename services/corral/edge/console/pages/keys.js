// The teams' keys, for an admin.

import { Copy, Field, Filter, Form, Submit, choicesOf } from "../components/controls.js";
import { DangerButton } from "../components/dialog.js";
import { Badge, Empty, Heading, Link, Loaded } from "../components/display.js";
import { Table } from "../components/table.js";
import { path, post, remove } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { useGet } from "../lib/resource.js";
import { useQuery } from "../lib/router.js";
import { hasWords } from "../lib/search.js";

const LIFETIMES = [["", "Never"], ...[7, 30, 90, 365].map((days) => [String(days), `In ${days} days`])];

// The config's keys have no date, and come last.
const newestFirst = (a, b) => new Date(b.created_at) - new Date(a.created_at);

const when = (time) => (time ? html`<time>${moment(time)}</time>` : "Never");

export function KeysPage({ me }) {
  const found = useGet(me.teams.length > 0 && "/v1/keys");
  const { search } = useQuery();
  const matches = (key) => hasWords(`${key.id} ${key.team} ${key.name} ${key.state}`, search);
  const columns = {
    Key: (key) =>
      html`<${Link} to=${["calls"]} query=${{ key_id: key.id }} title="Its calls"><code>${key.id}</code><//>`,
    Team: (key) => key.team,
    Name: (key) =>
      html`${key.name || "(in the config)"} ${key.id === me.key_id && html`<span class="hint">yours</span>`}`,
    State: (key) => html`<${Badge} state=${key.state} />`,
    Expires: (key) => when(key.expires),
    "Last used": (key) => when(key.last_used_at),
    Action: (key) =>
      key.state === "active" &&
      html`<${Revoke} id=${key.id} team=${key.team} isOwn=${key.id === me.key_id} />`,
  };
  return html`
    <div class="page">
      <${Heading} title="Keys" />
      ${
        me.teams.length
          ? html`
              <${NewKey} teams=${me.teams} />
              <search class="filters">
                <${Filter} name="search" label="Search" type="search" placeholder="Key, team, name or state" />
              </search>
              <${Loaded} resource=${found}>
                ${({ keys }) => html`
                  <${Table}
                    label="Keys"
                    rows=${keys.filter(matches).sort(newestFirst)}
                    id="id"
                    columns=${columns}
                    numeric=${["Action"]}
                  />
                `}
              <//>
            `
          : html`
              <${Empty} title="This corral asks for no keys">
                They come with <code>teams</code> in the config. <code>corral keys new TEAM</code> makes the
                first.
              <//>
            `
      }
    </div>
  `;
}

function Revoke({ id, team, isOwn }) {
  const warning = isOwn ? " You are signed in with it." : "";
  const body = `This key of the team ${team} stops for good within 5 s.${warning}`;
  return html`
    <${DangerButton}
      aria-label=${`Revoke ${id}`}
      title=${`Revoke ${id}?`}
      body=${body}
      label="Revoke"
      action=${() => remove(path`/v1/keys/${id}`)}
    />
  `;
}

function NewKey({ teams }) {
  const [fields, setFields] = useState({ team: "", name: "", days: "" });
  const [made, setMade] = useState([]);
  const bound = (name) => ({
    value: fields[name],
    onValue: (value) => setFields({ ...fields, [name]: value }),
  });

  async function create() {
    const expires = fields.days ? new Date(Date.now() + fields.days * 86_400_000) : null;
    setMade([await post("/v1/keys", { team: fields.team, name: fields.name.trim(), expires }), ...made]);
    setFields({ ...fields, name: "" });
  }

  return html`
    <${Form} class="card stack" aria-label="New key" action=${create}>
      <div class="filters">
        <${Field}
          label="Team"
          required
          choices=${[["", "Choose one"], ...choicesOf(teams)]}
          ...${bound("team")}
        />
        <${Field} label="What it is for" required ...${bound("name")} />
        <${Field} label="Expires" choices=${LIFETIMES} ...${bound("days")} />
        <div><${Submit}>Create key<//></div>
      </div>
      <div class="stack" role="status">
        ${made.map(
          (each) => html`
            <div class="note" data-tone="good" key=${each.id}>
              <p>Hand over the key for ${each.name} now. It is never shown again.</p>
              <p class="row"><code class="secret">${each.key}</code><${Copy} text=${each.key} /></p>
            </div>
          `,
        )}
      </div>
    <//>
  `;
}
