// The form that makes an agent, or changes one.

import { Field, Form, Submit, choicesOf } from "../../components/controls.js";
import { confirm } from "../../components/dialog.js";
import { get, path, put } from "../../lib/api.js";
import { html, useState } from "../../lib/preact.js";
import { refreshAll } from "../../lib/resource.js";
import { go, href } from "../../lib/router.js";
import { draftStore } from "../../lib/saved.js";
import { useStore } from "../../lib/store.js";
import { useAgentNames, useChatModels, useCollectionNames, useSkillNames, useToolNames } from "./choices.js";
import { LABELS, changesBetween, fieldsOf, settingsOf } from "./settings.js";

export const draftNameOf = (agent) => `agent/${agent?.name ?? ""}`;

// `version` is the one that the edit began from, and 0 for a new agent.
async function mayReplace(name, version) {
  const stored = (await get("/v1/agents")).agents.find((each) => each.name === name);
  if (!stored || stored.version === version) return true;
  if (!version) throw new Error(`There is already an agent called ${name}; choose another name.`);
  return confirm({
    title: `${name} has changed`,
    body: `Version ${stored.version} was saved while you edited version ${version}.`,
    label: "Save mine",
  });
}

// Without `agent`, it makes a new one.
export function AgentForm({ agent }) {
  const draft = draftStore(draftNameOf(agent));
  const stored = { name: agent?.name ?? "", version: agent?.version ?? 0, ...fieldsOf(agent) };
  const edited = useStore(draft);
  const fields = edited ?? stored;

  const bound = (name) => ({
    label: LABELS[name],
    value: fields[name],
    onValue: (value) => {
      const next = { ...fields, [name]: value };
      draft.set(next.name !== stored.name || changesBetween(stored, next).length ? next : null);
    },
  });

  async function save() {
    const [name, settings] = [fields.name.trim(), settingsOf(fields)];
    if (!(await mayReplace(name, fields.version))) return;
    const { version } = await put(path`/v1/agents/${name}`, settings);
    await refreshAll(); // or the old settings would show for a moment
    const isEditedSince = agent && draft.value && draft.value !== fields;
    draft.set(isEditedSince ? { ...draft.value, version } : null);
    if (!agent) go(href(["agents", name]));
  }

  const others = useAgentNames().filter((name) => name !== agent?.name);
  return html`
    <${Form} class="card stack" action=${save} disabled=${!edited}>
      ${
        !agent &&
        html`
          <${Field}
            ...${bound("name")}
            label="Name"
            required
            hint="Letters, digits, _ and -. Chat clients see it as the model agent/NAME."
          />
        `
      }
      <${Field}
        ...${bound("description")}
        hint="What it is good for. An agent that may hand it a task reads this."
      />
      <${Field} ...${bound("instructions")} rows="7" />
      <${Field} ...${bound("model")} choices=${[["", "Automatic"], ...choicesOf(useChatModels())]} />
      <${Names} ...${bound("tools")} known=${useToolNames()} />
      <${Names} ...${bound("collections")} known=${useCollectionNames()} />
      <${Names} ...${bound("skills")} known=${useSkillNames()} />
      <${Names}
        ...${bound("agents")}
        label="Agents that it may hand a task to"
        known=${others}
        unlisted="None"
        hasPatterns=${false}
      />
      <details>
        <summary>Sampling, limits and output schema</summary>
        <div class="stack json">
          <${Field}
            ...${bound("options")}
            rows="3"
            spellcheck=${false}
            hint=${'JSON, such as {"temperature": 0.2}.'}
          />
          <${Field}
            ...${bound("limits")}
            rows="3"
            spellcheck=${false}
            hint="JSON, with max_seconds, max_steps or max_tokens."
          />
          <${Field}
            ...${bound("output_schema")}
            rows="5"
            spellcheck=${false}
            hint="A JSON Schema that its answers must meet."
          />
        </div>
      </details>
      <div class="row">
        <${Submit}>${agent ? "Save" : "Create agent"}<//>
        ${edited && html`<button type="button" onClick=${() => discard(draft)}>Discard changes</button>`}
        <span class="hint" role="status">${agent && (edited ? "Not saved yet" : "Saved")}</span>
      </div>
    <//>
  `;
}

async function discard(draft) {
  if (await confirm({ title: "Discard your changes?", label: "Discard", isDangerous: true })) draft.set(null);
}

// A list of names and patterns to tick, or null for what `unlisted` says.
function Names({ label, value, onValue, known, unlisted = "All that the team has", hasPatterns = true }) {
  const [pattern, setPattern] = useState("");
  const toggle = (name) =>
    onValue(value.includes(name) ? value.filter((each) => each !== name) : [...value, name]);

  function addPattern() {
    if (pattern.trim() && !value.includes(pattern.trim())) toggle(pattern.trim());
    setPattern("");
  }

  function onKeyDown(event) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    addPattern();
  }

  return html`
    <${Field}
      label=${label}
      value=${value ? "some" : ""}
      onValue=${(choice) => onValue(choice ? [] : null)}
      choices=${[
        ["", unlisted],
        ["some", "Only those ticked"],
      ]}
    />
    ${
      value &&
      html`
        <div class="ticks" role="group" aria-label=${`Ticked: ${label}`}>
          ${[...new Set([...known, ...value])].map(
            (name) => html`
              <label key=${name}>
                <input type="checkbox" checked=${value.includes(name)} onChange=${() => toggle(name)} />
                ${name}
              </label>
            `,
          )}
          ${
            hasPatterns &&
            html`
              <input
                aria-label="Add a pattern"
                placeholder="Add a pattern, such as git_*"
                value=${pattern}
                onInput=${(event) => setPattern(event.target.value)}
                onBlur=${addPattern}
                onKeyDown=${onKeyDown}
              />
            `
          }
          ${!hasPatterns && !known.length && html`<p class="hint">There is no other.</p>`}
        </div>
      `
    }
  `;
}
