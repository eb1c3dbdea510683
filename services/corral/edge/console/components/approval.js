// A call that waits for a person: exactly what will run, and the buttons that decide it.

import { path, post } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { show } from "../lib/json.js";
import { html } from "../lib/preact.js";
import { useTabState } from "../lib/saved.js";
import { Button } from "./controls.js";
import { Link } from "./display.js";

// `position` is its place in a list. When it moves, the buttons pause, as they do for a new call.
export function Approval({ run, position = 0 }) {
  const { call, reason: why, child_run: child, expires_at: expiresAt } = run.approval_request;
  const request = `${run.id}/${child}/${call.id}`;
  const [reason, setReason] = useTabState(`reason/${request}`);
  const meaning = `${request}/${position}`;
  const decide = (verdict, more) => async () => {
    await post(path`/v1/runs/${run.id}/${verdict}`, { call_id: call.id, reason: reason ?? "", ...more });
    setReason(null);
  };
  return html`
    <div class="approval stack" role="group" aria-label=${`Approval of ${call.name}`}>
      <p role="status">
        <strong><code>${call.name}</code></strong> waits for your approval.
      </p>
      ${why && html`<p>${why}</p>`}
      <pre dir="ltr">${show(call.arguments)}</pre>
      <div class="row">
        <${Button} class="primary" meaning=${meaning} action=${decide("approve")}>Approve<//>
        <${Button}
          meaning=${meaning}
          action=${decide("approve", { for_session: true })}
          title=${`Later calls of ${call.name} will not ask, whatever their arguments`}
        >
          Approve for this ${run.session ? "session" : "run"}
        <//>
        <${Button} meaning=${meaning} action=${decide("deny")}>Deny<//>
        <input
          aria-label="Reason"
          placeholder="A reason, if you deny it"
          value=${reason ?? ""}
          onInput=${(event) => setReason(event.target.value || null)}
        />
      </div>
      <p class="hint">
        ${child && html`It is a call of <${Link} to=${["runs", child]}>a child run<//>. `} The request expires
        on ${moment(expiresAt)}.
      </p>
    </div>
  `;
}
