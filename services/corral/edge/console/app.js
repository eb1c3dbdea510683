// Starts the console. docs/console.md says how its code is laid out.

import { Frame } from "./frame.js";
import { ignoreRepeatedPresses } from "./lib/action.js";
import { watchConnection } from "./lib/connection.js";
import { keepsDigits } from "./lib/json.js";
import { html, render } from "./lib/preact.js";

if (keepsDigits) {
  ignoreRepeatedPresses();
  watchConnection();
  render(html`<${Frame} />`, document.body);
} else {
  document.body.append("This browser would show long numbers wrongly. The console needs a newer one.");
}
