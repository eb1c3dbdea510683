// Where a message is written: its text, its files, and who is to answer it.

import { Button, Field, FileList, FilePicker, Form, Submit, choicesOf } from "../../components/controls.js";
import { report } from "../../lib/action.js";
import { path, post } from "../../lib/api.js";
import { identity } from "../../lib/connection.js";
import { base64Of, checkSize } from "../../lib/files.js";
import { giveUp, postOnce } from "../../lib/idempotency.js";
import { html, useLayoutEffect, useRef } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { tabStore, useTabState } from "../../lib/saved.js";
import { Store, useStore } from "../../lib/store.js";
import { useAgentNames, useChatModels } from "../agents/choices.js";

// By team and session. Files are too large for the browser's storage, so these last only until a reload.
const attachments = new Map();

function attachmentsOf(session) {
  const key = JSON.stringify([identity.value?.team, session]);
  if (!attachments.has(key)) attachments.set(key, new Store([]));
  return attachments.get(key);
}

const isImage = (file) => /^image\/(png|jpeg|webp|gif|bmp|tiff)$/.test(file.type);

async function encoded(attached) {
  const asFile = async (file) => ({ name: file.name, content: await base64Of(file) });
  const images = await Promise.all(attached.filter(isImage).map(base64Of));
  const files = await Promise.all(attached.filter((file) => !isImage(file)).map(asFile));
  return { ...(images.length && { images }), ...(files.length && { files }) };
}

// `newest` is the session's last run, and `active` the one that has not ended.
export function Composer({ session, agent: fixedAgent, newest, active, onSent }) {
  const [draft, attached] = [tabStore(`message/${session}`), attachmentsOf(session)];
  const [text, files] = [useStore(draft) ?? "", useStore(attached)];
  const [picked, pick] = useTabState(`answerer/${session}`);
  const input = useRef();
  useLayoutEffect(() => {
    const hasScreenKeyboard = matchMedia("(pointer: coarse)").matches; // which would cover the messages
    if (!fixedAgent && !hasScreenKeyboard) input.current.focus();
  }, []);

  // What is not picked here is not sent, and the session goes on with what it remembers.
  async function send() {
    const answerer = fixedAgent ? { agent: fixedAgent } : picked;
    const body = { input: text, session, background: true, ...answerer, ...(await encoded(files)) };
    await postOnce(`message/${session}`, "/v1/runs", body);
    if (draft.value === text) draft.set(null);
    attached.set(attached.value.filter((file) => !files.includes(file)));
    onSent();
  }

  function attach(added) {
    try {
      added.forEach(checkSize);
      attached.set([...attached.value, ...added]);
    } catch (error) {
      report(error);
    }
  }

  function attachFrom(event) {
    const added = [...(event.clipboardData ?? event.dataTransfer).files];
    // A spreadsheet or a word processor copies a picture of the selection beside its text.
    if (!added.length || event.clipboardData?.getData("text/plain")) return;
    event.preventDefault();
    attach(added);
  }

  function onInput({ target }) {
    draft.set(target.value || null);
    if (!target.value) giveUp(`message/${session}`);
  }

  function onKeyDown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }

  const isEmpty = !text.trim() && !files.some(isImage);
  return html`
    <${Form}
      class="composer"
      action=${send}
      disabled=${isEmpty || Boolean(active)}
      onPaste=${attachFrom}
      onDrop=${attachFrom}
      onDragOver=${(event) => event.preventDefault()}
    >
      <${FileList} files=${files} onRemove=${(file) => attached.set(files.filter((each) => each !== file))} />
      <textarea
        ref=${input}
        rows="2"
        dir="auto"
        aria-label="Message"
        placeholder="Write a message"
        title="Enter sends, and Shift+Enter starts a new line"
        value=${text}
        onInput=${onInput}
        onKeyDown=${onKeyDown}
      />
      <div class="row spread">
        <div class="row">
          <${FilePicker} onFiles=${attach}>Attach<//>
          ${
            !fixedAgent &&
            html` <${Answerer} session=${session} newest=${newest} picked=${picked} pick=${pick} /> `
          }
        </div>
        <div class="row end">
          ${
            active &&
            html`
              <${Button} meaning=${active.id} action=${() => post(path`/v1/runs/${active.id}/cancel`)}>
                Stop
              <//>
            `
          }
          <${Submit}>Send<//>
        </div>
      </div>
    <//>
  `;
}

function Answerer({ session, newest, picked, pick }) {
  const [agents, models] = [useAgentNames(), useChatModels()];
  const remembered = useGet(newest && !picked && path`/v1/sessions/${session}`, {
    every: 300,
    version: newest?.id,
  }).data;
  const { agent, model } = picked ?? {
    agent: remembered?.agent || "auto",
    model: remembered?.model || "auto",
  };
  return html`
    <${Field}
      label="Agent"
      value=${agent}
      onValue=${(name) => pick({ agent: name, model: "auto" })}
      choices=${[["auto", "Auto"], ...choicesOf(agents)]}
    />
    <${Field}
      label="Model"
      value=${model}
      onValue=${(name) => pick({ agent, model: name })}
      choices=${[["auto", agent === "auto" ? "Auto" : "The agent's"], ...choicesOf(models)]}
    />
  `;
}
