// One agent: its settings beside a chat to try them in, and its versions.

import { DangerButton } from "../../components/dialog.js";
import { Heading, Link, Loaded, Section } from "../../components/display.js";
import { path, remove } from "../../lib/api.js";
import { randomName } from "../../lib/idempotency.js";
import { html } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { go, href } from "../../lib/router.js";
import { draftStore, tabStore } from "../../lib/saved.js";
import { useStore } from "../../lib/store.js";
import { Conversation } from "../chat/conversation.js";
import { AgentForm, draftNameOf } from "./form.js";
import { Settings, Versions } from "./versions.js";

export function AgentPage({ name }) {
  const found = useGet(path`/v1/agents/${name}`);
  return html`
    <div class="page">
      <${Loaded} resource=${found}>${(agent) => html`<${Agent} agent=${agent} />`}<//>
    </div>
  `;
}

function Agent({ agent }) {
  const { name, in_config: isInConfig } = agent;
  const draft = draftStore(draftNameOf(agent));

  async function deleteAgent() {
    await remove(path`/v1/agents/${name}`);
    draft.set(null);
    go(href(["agents"]));
  }

  return html`
    <${Heading} title=${name} above=${["agents", "Agents"]} state=${`version ${agent.version}`}>
      <${Link} class="button" to=${["runs"]} query=${{ agent: name }}>Its runs<//>
      ${
        !isInConfig &&
        html`
          <${DangerButton}
            title=${`Delete ${name}?`}
            body="All its versions are deleted for good. Its runs stay."
            label="Delete"
            action=${deleteAgent}
          />
        `
      }
    <//>
    <div class="columns">
      <${Section} title="Settings">
        ${
          isInConfig
            ? html`
                <div class="card stack">
                  <p class="note">This agent is in the server's config, and can be changed only there.</p>
                  <${Settings} agent=${agent} />
                </div>
              `
            : html`<${AgentForm} agent=${agent} />`
        }
      <//>
      <${Trial} agent=${agent} isEdited=${Boolean(useStore(draft))} />
    </div>
    <${Versions} agent=${agent} />
  `;
}

function Trial({ agent, isEdited }) {
  const session = tabStore(`trial-session/${agent.name}`);
  const startOver = () => session.set(`try-${agent.name}-${randomName()}`);
  if (!session.value) startOver();
  const name = useStore(session);
  return html`
    <${Section}
      title="Try it"
      beside=${html`<button type="button" class="quiet" onClick=${startOver}>Start over</button>`}
    >
      <div class="card trial">
        ${
          isEdited &&
          html`
            <p class="note" data-tone="warn">
              Version ${agent.version} answers here. Save your changes to try them.
            </p>
          `
        }
        <${Conversation} key=${name} session=${name} agent=${agent.name} />
      </div>
    <//>
  `;
}
