// Each step of a run, in words.

import { Badge, Fold, Link, Text, Warnings } from "../../components/display.js";
import { FailedHosts, whyThisHost } from "../../components/hosts.js";
import { Markdown } from "../../components/markdown.js";
import { brief, counted, duration, secondsBetween, tokens } from "../../lib/format.js";
import { show } from "../../lib/json.js";
import { html } from "../../lib/preact.js";
import { toolCallsOf } from "./record.js";

const RESULT_LABELS = {
  denied: "Not run",
  expired: "Not run",
  failed: "Error",
  "outcome unknown": "Unknown",
};

const aside = (...parts) => html`<p class="muted">${parts.filter(Boolean).join(" · ")}</p>`;
const marked = (state, words) => html`<p><${Badge} state=${state} /> ${words}</p>`;
const written = (call) => html`<p><code>${call.name}(${show(call.arguments, 0)})</code></p>`;
const childLink = (id) => id && html`<p><${Link} to=${["runs", id]}>Open the child run<//></p>`;
const folded = (title, text) => text && html`<${Fold} title=${title}>${text}<//>`;

function origin({ placement, usage, calls, correction }, seconds) {
  if (!placement)
    return calls.length > 0 && !correction && aside("Only one call was possible, so no host was asked");
  return html`
    <${FailedHosts} of=${placement.failed_attempts} />
    <p><strong>${placement.host}</strong> ${whyThisHost(placement.reason)}</p>
    ${aside(duration(seconds), `tokens: ${tokens(usage)}`)}
  `;
}

// By a step's kind: its label, then what to show of it.
const DESCRIBERS = {
  route: ({ route, tools }) => [
    "Route",
    html`<p><strong>${route.model}</strong>${route.category && ` for ${route.category}`}</p>`,
    aside(route.reason),
    folded(`${counted(tools.length, "tool")} offered`, tools.join("\n")),
  ],
  model: (reply, { seconds }) => [
    reply.purpose === "turn" ? "Model" : `Model: ${reply.purpose}`,
    origin(reply, seconds),
    reply.reused && marked("reused", "The answer came from the store."),
    reply.salvaged && marked("salvaged", `A call was written as text (${reply.salvaged}).`),
    reply.correction && marked("corrected", reply.correction),
    folded("Thinking", reply.thinking),
    folded("What it wrote", reply.raw || reply.text),
  ],
  tool_call: ({ call, child_run: child }) => ["Call", written(call), childLink(child)],
  tool_result: ({ call_id: id, name, text, is_error: isError }, { calls, step }) => {
    const { state = isError && "failed", startedAt } = calls.find((each) => each.call.id === id) ?? {};
    return [
      RESULT_LABELS[state] ?? "Result",
      text.length > 300 ? folded(brief(text), text) : html`<${Text}>${text}<//>`,
      aside(name, startedAt && duration(secondsBetween(startedAt, step.at))),
    ];
  },
  approval_request: ({ call, child_run: child }) => ["Approval", written(call), childLink(child)],
  result_request: ({ calls }) => ["Waiting", calls.map(written)],
  decision: ({ verdict, by, team, reason, for_session: forSession }) => {
    const who = by ? `by ${by}` : team && team !== "default" && `by the team ${team}`;
    const words = [who, forSession && "for the rest of the session"].filter(Boolean).join(" ");
    return ["Decision", marked(verdict, words), reason && html`<${Text}>${reason}<//>`];
  },
  summary: ({ text }) => ["History", folded("Shortened to fit the model's window", text)],
  end: ({ status, output, error }) => [
    status === "succeeded" ? "Answer" : "End",
    status !== "succeeded" && marked(status, error?.message),
    error && html`<${FailedHosts} of=${error.failed_attempts} />`,
    output && html`<${Markdown} text=${output} />`,
  ],
};

export function Timeline({ run }) {
  const calls = toolCallsOf(run);
  const item = (step, index) => {
    const seconds = secondsBetween(run.steps[index - 1]?.at ?? run.created_at, step.at);
    const [label, ...body] = DESCRIBERS[step.kind]?.(step[step.kind], { step, seconds, calls }) ?? ["Note"];
    return html`
      <li>
        <div>
          <strong>${label}</strong>
          <span class="hint">+${duration(secondsBetween(run.created_at, step.at))}</span>
        </div>
        <div>${body}<${Warnings} of=${step.warnings} /></div>
      </li>
    `;
  };
  return html`
    <ol class="timeline">
      ${run.steps.map(item)}
    </ol>
  `;
}
