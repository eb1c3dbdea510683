// The hosts as they are now.

import { Button } from "../../components/controls.js";
import { Badge, Empty, Facts, Figures, Heading, Loaded, Meter, Warnings } from "../../components/display.js";
import { path, post } from "../../lib/api.js";
import { counted, number, sum } from "../../lib/format.js";
import { html } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { Activity } from "./activity.js";

const ENGINES = { ollama: "Ollama", vllm: "vLLM" };

export function FleetPage({ me }) {
  const found = useGet("/v1/hosts", { every: 1, patience: 8 });
  const draw = ({ hosts, waiting }) => html`
    ${!found.isStale && html`<${Summary} hosts=${hosts} waiting=${waiting} />`}
    <div class="cards">
      ${hosts.map(
        (host) => html`
          <${Host} key=${host.name} host=${host} isStale=${found.isStale} mayDrain=${me.admin} />
        `,
      )}
    </div>
  `;
  return html`
    <div class="page">
      <${Heading} title="Fleet" />
      <${Loaded} resource=${found}>${draw}<//>
      <${Activity} me=${me} />
    </div>
  `;
}

function Summary({ hosts, waiting }) {
  const serving = hosts.filter((host) => host.healthy && !host.drained);
  const finishing = sum(hosts, "in_flight") - sum(serving, "in_flight");
  const figures = {
    "Hosts taking calls": `${serving.length} of ${hosts.length}`,
    "Slots in use": html`
      ${sum(serving, "in_flight")} of ${sum(serving, "slots")}
      ${finishing > 0 && html`<p class="hint">and ${counted(finishing, "call")} finishing on other hosts</p>`}
    `,
    "Calls waiting": number(waiting),
    "Models loaded": new Set(hosts.flatMap((host) => host.loaded.map((model) => model.name))).size,
  };
  return html`
    <${Figures} of=${figures} />
    ${
      !hosts.some((host) => host.healthy) &&
      html`
        <${Empty} title="No host answers">
          Start one, or check <code>hosts</code> in the config. <code>corral doctor</code> says more.
        <//>
      `
    }
  `;
}

function Host({ host, isStale, mayDrain }) {
  const { name, drained, in_flight: used, slots } = host;
  const state = isStale ? "unknown" : !host.healthy ? "down" : drained ? "drained" : "up";
  const engine = ENGINES[host.engine] ?? host.engine;
  const verb = drained ? "Undrain" : "Drain";
  const facts = {
    Slots: html`
      ${used} of ${slots} in use<${Meter}
        parts=${{ accent: used / slots }}
        label=${`${used} of ${slots} slots`}
      />
    `,
    Loaded: host.loaded.length ? host.loaded.map((model) => html`<${LoadedModel} ...${model} />`) : "Nothing",
    Installed: html`
      <details>
        <summary>${counted(host.installed.length, "model")}</summary>
        ${host.installed.map((each) => html`<p>${each.name}</p>`)}
      </details>
    `,
  };
  const warnings = [
    ...host.breakers.map((each) => `Calls for ${each.model} avoid this host: ${each.error}.`),
    ...host.installed
      .filter((each) => each.differs)
      .map((each) => `${each.name} differs from the other hosts'.`),
    ...(host.detected_engine
      ? [`It runs ${host.detected_engine}; name that as its engine in the config.`]
      : []),
  ];
  return html`
    <section class="card stack" aria-label=${name}>
      <div>
        <div class="row spread">
          <div class="row">
            <h2>${name}</h2>
            <${Badge} state=${state} />
          </div>
          ${
            mayDrain &&
            html`
              <${Button}
                aria-label=${`${verb} ${name}`}
                meaning=${drained}
                action=${() => post(path`/v1/hosts/${name}/${verb.toLowerCase()}`)}
              >
                ${verb}
              <//>
            `
          }
        </div>
        <p class="hint">${host.url} · ${engine} ${host.version}</p>
      </div>
      <${Facts} of=${facts} />
      ${
        host.error &&
        html`
          <p class="note" data-tone="bad">Down: ${host.error}. Start ${engine} there, or fix the address.</p>
        `
      }
      <${Warnings} of=${warnings} />
    </section>
  `;
}

const LoadedModel = ({ name, num_ctx: window, gpu_share: share }) => html`
  <p>
    ${name} ${window > 0 && html`<span class="hint">${number(window)} tokens</span>`}
    ${share > 0 && share < 1 && html`<span class="warn">${Math.round(100 * (1 - share))}% on the CPU</span>`}
  </p>
`;
