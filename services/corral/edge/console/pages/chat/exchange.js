// One message and its answer, which are one run.

import { Approval } from "../../components/approval.js";
import { Copy } from "../../components/controls.js";
import { Badge, Link, Text, Warnings } from "../../components/display.js";
import { Markdown } from "../../components/markdown.js";
import { brief } from "../../lib/format.js";
import { show } from "../../lib/json.js";
import { useLiveRun } from "../../lib/live-run.js";
import { html } from "../../lib/preact.js";
import { Input, Progress, Sources } from "../runs/parts.js";
import { answerOf, toolCallsOf } from "../runs/record.js";

export function Exchange({ run: polled, isFollowed }) {
  const run = useLiveRun(polled, isFollowed);
  const answer = answerOf(run);
  const calls = toolCallsOf(run).filter((each) => each.state !== "waiting");
  return html`
    <article class="exchange stack">
      <${Input} run=${run} />
      ${
        calls.length > 0 &&
        html`
          <div class="tool-calls">
            ${calls.map((each) => html`<${ToolCall} key=${each.call.id} ...${each} />`)}
          </div>
        `
      }
      ${run.approval_request && html`<${Approval} run=${run} />`}
      <div class="stack" aria-live="polite" aria-busy=${run.status === "running"}>
        ${answer && html`<${Markdown} text=${answer} />`}
      </div>
      <${Progress} run=${run} />
      ${run.error && html`<p class="note" data-tone="bad">${run.error.message}</p>`}
      <${Warnings} of=${run.warnings} />
      <${Sources} of=${run.sources} />
      <footer class="row hint">
        ${
          ["failed", "cancelled"].includes(run.status) &&
          html` <${Badge} state=${run.status === "failed" ? "failed" : "stopped"} /> `
        }
        <span>${[run.agent, run.model].filter(Boolean).join(" · ")}</span>
        <${Link} to=${["runs", run.id]}>Timeline<//>
        ${run.ended_at && answer && html`<${Copy} text=${answer} />`}
      </footer>
    </article>
  `;
}

const ToolCall = ({ call, state, remark, result, childRun }) => html`
  ${remark && html`<${Text}>${remark}<//>`}
  <details>
    <summary>
      <code>${call.name} <span class="muted">${brief(show(call.arguments, 0), 60)}</span></code>
      <${Badge} state=${state} />
    </summary>
    <pre tabindex="0" aria-label="Arguments">${show(call.arguments)}</pre>
    ${result && html`<pre tabindex="0" aria-label="Result" dir="auto">${result.text}</pre>`}
    ${childRun && html`<${Link} to=${["runs", childRun]}>Open the child run<//>`}
  </details>
`;
