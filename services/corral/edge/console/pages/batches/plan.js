// Shows what a run would cost before it is started.

import { confirm } from "../../components/dialog.js";
import { Facts, Warnings } from "../../components/display.js";
import { get, post } from "../../lib/api.js";
import { counted, duration, number, tokens } from "../../lib/format.js";
import { html } from "../../lib/preact.js";
import { readChunks, routeOf } from "./chunks.js";

function estimate(seconds) {
  if (seconds === null) return "Not known yet";
  return seconds < 60 ? "Under a minute" : `About ${duration(60 * Math.round(seconds / 60))}`;
}

function Plan({ plan }) {
  const most =
    plan.calls_max > plan.calls_expected ? `, or up to ${number(plan.calls_max)} with retries` : "";
  const facts = {
    Chunks: `${number(plan.pending)} of ${number(plan.chunks)}`,
    Calls: number(plan.calls_expected) + most,
    Tokens: `About ${tokens(plan)}`,
    Time: estimate(plan.seconds),
    Why: plan.causes.map(({ why, chunks }) => html`<p>${counted(chunks, "chunk")}: ${why}</p>`),
  };
  return html`<${Facts} of=${facts} /><${Warnings} of=${plan.warnings} />`;
}

export async function runAfterPlan(batch) {
  const readPlan = () => post(`${routeOf(batch)}/plan`);
  let plan = await readPlan();
  if (!plan.pending) {
    const body = "No chunk is pending. To have a flagged one asked again, re-roll it.";
    return confirm({ title: "There is nothing to run", body });
  }
  // The dialog may have been open for long, so what is started is checked against what it showed.
  for (let title = `Run ${batch} again?`; ; title = "The plan has grown meanwhile") {
    const shown = plan;
    const label = `Make ${counted(shown.calls_expected, "call")}`;
    if (!(await confirm({ title, body: html`<${Plan} plan=${shown} />`, label }))) return undefined;
    plan = await readPlan();
    if (plan.calls_max <= shown.calls_max) break;
  }
  if ((await get(routeOf(batch))).state === "running")
    throw new Error("Another run of this batch has started meanwhile.");
  return post(`${routeOf(batch)}/run`);
}

// Any run takes up the models as they are now. If one has changed, even a run for one chunk makes the others
// pending.
export async function mayRunOne(batch, { file }) {
  const { chunks: pending } = await readChunks(batch, { file, state: "pending" });
  if ((await post(`${routeOf(batch)}/plan`, { only: [file] })).pending <= pending.length) return true;
  const body = html`
    <p>
      Only this chunk would be paid for now. The others would become pending, and finishing the batch would
      then cost:
    </p>
    <${Plan} plan=${await post(`${routeOf(batch)}/plan`)} />
  `;
  return confirm({ title: "The model has changed since this batch ran", body, label: "Go on" });
}
