import { Field, Form, Submit } from "../components/controls.js";
import { keyProblem, signIn } from "../lib/connection.js";
import { html, useLayoutEffect, useState } from "../lib/preact.js";
import { useStore } from "../lib/store.js";

export function SignIn() {
  const [key, setKey] = useState("");
  const refusal = useStore(keyProblem);
  useLayoutEffect(() => document.querySelector(".sign-in input").focus(), []);
  return html`
    <${Form} class="card stack sign-in" action=${() => signIn(key.trim())}>
      <h1 class="brand"><img src="/ui/icon.svg" alt="" width="26" height="26" />Sign in to corral</h1>
      ${refusal && html`<p class="note" data-tone="bad" role="alert">${refusal}</p>`}
      <${Field}
        label="Key"
        hint="Use your team's API key. It is kept until you close this tab."
        value=${key}
        onValue=${setKey}
        type="password"
        required
        pattern=${"\\s*[!-~]+\\s*"}
        autocomplete="current-password"
      />
      <${Submit}>Sign in<//>
    <//>
  `;
}
