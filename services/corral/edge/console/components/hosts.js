// Which hosts a model call tried, and why.

import { html } from "../lib/preact.js";
import { Badge } from "./display.js";

const REASONS = {
  conversation: "because it had this conversation cached",
  model_loaded: "because it had the model loaded",
  cold_load: "because no host had the model loaded",
  spread: "because the hosts with the model were busy",
  least_inflight: "because it had the fewest calls",
};

export const whyThisHost = (reason) => REASONS[reason] ?? (reason && `(${reason})`);

export const FailedHosts = ({ of: attempts }) =>
  attempts.map(
    ({ host, error, kind }) =>
      html`<p><${Badge} state="failed" /> <strong>${host}</strong>: ${error || kind}</p>`,
  );
