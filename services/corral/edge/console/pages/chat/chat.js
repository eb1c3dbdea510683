// The team's conversations, and the one that is open. A conversation is a session of the API.

import { Field } from "../../components/controls.js";
import { DangerButton } from "../../components/dialog.js";
import { Link, Loaded } from "../../components/display.js";
import { path, remove, withQuery } from "../../lib/api.js";
import { brief, moment } from "../../lib/format.js";
import { randomName } from "../../lib/idempotency.js";
import { html, useState } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { href, replace } from "../../lib/router.js";
import { tabStore } from "../../lib/saved.js";
import { Conversation } from "./conversation.js";

const AT_A_TIME = 30;
const MOST_LISTED = 500;

// A new conversation has its name before its first message, so that sending that again finds the same
// session.
function nextSession() {
  const name = tabStore("next-session");
  name.set(name.value ?? `chat-${randomName()}`);
  return name;
}

export function ChatPage({ name }) {
  const [isListOpen, setListOpen] = useState(false); // on a narrow screen
  const session = name || nextSession().value;

  function onBegun() {
    if (name) return;
    nextSession().set(null);
    replace(href(["chat", session]));
  }

  async function deleteSession() {
    await remove(path`/v1/sessions/${session}`);
    replace(href(["chat"]));
  }

  const onClick = (event) => event.target.closest("a") && setListOpen(false);
  return html`
    <div class="chat" data-list-open=${isListOpen}>
      <header class="row spread">
        <h1>Chat</h1>
        <div class="row" onClick=${onClick}>
          <button
            type="button"
            class="toggle"
            aria-expanded=${isListOpen}
            onClick=${() => setListOpen(!isListOpen)}
          >
            Conversations
          </button>
          ${
            name &&
            html`
              <${DangerButton}
                title="Delete this conversation?"
                body="Its messages, files and runs are deleted for good."
                label="Delete"
                action=${deleteSession}
              />
            `
          }
          <${Link} class="button" to=${["chat"]}>New chat<//>
        </div>
      </header>
      <nav aria-label="Conversations" onClick=${onClick}><${Sessions} current=${session} /></nav>
      <${Conversation} key=${session} session=${session} onBegun=${onBegun} />
    </div>
  `;
}

function Sessions({ current }) {
  const [search, setSearch] = useState("");
  const [most, setMost] = useState(AT_A_TIME);
  const found = useGet(
    withQuery("/v1/sessions", { newest_first: true, search: search.trim(), page_size: most }),
  );
  const item = ({ name, title, agent, updated_at: updatedAt }) => html`
    <${Link} key=${name} to=${["chat", name]} aria-current=${name === current ? "page" : undefined}>
      <span dir="auto">${brief(title || name)}</span>
      <small>${moment(updatedAt)}${agent && agent !== "auto" && ` · ${agent}`}</small>
    <//>
  `;
  return html`
    <${Field} label="Search conversations" type="search" value=${search} onValue=${setSearch} />
    <${Loaded} resource=${found}>
      ${({ sessions, next_page_token: hasMore }) => html`
        <div class="sessions">${sessions.map(item)}</div>
        ${
          !sessions.length &&
          html` <p class="hint">${search ? "None has these words." : "There are none yet."}</p> `
        }
        ${
          hasMore &&
          most < MOST_LISTED &&
          html`
            <button type="button" onClick=${() => setMost(Math.min(2 * most, MOST_LISTED))}>Show more</button>
          `
        }
      `}
    <//>
  `;
}
