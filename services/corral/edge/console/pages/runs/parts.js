// The parts of a run that both the chat and the run's own page show.

import { Text } from "../../components/display.js";
import { counted } from "../../lib/format.js";
import { html } from "../../lib/preact.js";

export function Input({ run }) {
  const attached = [...run.files, ...(run.image_count ? [counted(run.image_count, "image")] : [])];
  return html`
    <div class="asked">
      <${Text}>${run.input}<//>
      ${
        attached.length > 0 &&
        html`
          <ul class="chips" aria-label="Attached">
            ${attached.map((name) => html`<li>${name}</li>`)}
          </ul>
        `
      }
    </div>
  `;
}

// It takes a run from useLiveRun.
export function Progress({ run }) {
  const waitsForCaller = run.status === "waiting" && !run.approval_request;
  const isWorking = run.status === "running" && !run.text;
  const words = waitsForCaller
    ? "The program that started this run is to post the results of its calls."
    : isWorking && (run.doing || "Working…");
  return html`<p class="muted progress" role="status">${words}</p>`;
}

export const Sources = ({ of: sources }) =>
  sources.length > 0 &&
  html`
    <div class="row hint">
      Sources
      <ul class="chips" aria-label="Sources">
        ${sources.map((source) => html`<li>${source}</li>`)}
      </ul>
    </div>
  `;
