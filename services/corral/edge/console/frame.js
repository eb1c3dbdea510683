// What surrounds every page: the menu, the signed-in team, and the notices of an outage or a failure.

import { Button } from "./components/controls.js";
import { Dialog, confirm } from "./components/dialog.js";
import { Empty, Link } from "./components/display.js";
import { problem } from "./lib/action.js";
import { identity, isOnline, signOut } from "./lib/connection.js";
import { counted } from "./lib/format.js";
import { html, useErrorBoundary, useLayoutEffect, useRef, useState } from "./lib/preact.js";
import { address, restoreScroll } from "./lib/router.js";
import { draftNames, forgetAll } from "./lib/saved.js";
import { useStore } from "./lib/store.js";
import { useWaitingRuns } from "./pages/approvals.js";
import { QueuedRerolls } from "./pages/batches/rerolls.js";
import { SignIn } from "./pages/sign-in.js";
import { SECTIONS } from "./sections.js";

export function Frame() {
  const me = useStore(identity);
  if (me) return html`<${SignedIn} key=${me.team} me=${me} />`;
  return html`<main><${Notices} />${me === null && html`<${SignIn} />`}</main>`;
}

function SignedIn({ me }) {
  const { section: asked, name, query } = useStore(address);
  const section = SECTIONS.find((each) => each.name === (asked || SECTIONS[0].name));
  const waiting = useWaitingRuns();
  const main = useRef();

  useLayoutEffect(() => {
    document.title = [name, section?.title, "corral"].filter(Boolean).join(" · ");
    problem.set("");
    if (!main.current.contains(document.activeElement)) main.current.focus({ preventScroll: true });
    restoreScroll();
  }, [section, name, query.page]);

  // The chat stays on show while a new conversation gets its name. Any other page starts afresh.
  const page = section?.name === "chat" ? "chat" : `${asked}/${name}`;
  return html`
    <div class="frame">
      <button type="button" class="skip" onClick=${() => main.current.focus()}>Skip to the page</button>
      <${Menu} me=${me} current=${section} waiting=${waiting.data?.length} />
      <main ref=${main} tabindex="-1">
        <${Notices} />
        <${Page} key=${page} section=${section} name=${name} me=${me} waiting=${waiting} />
      </main>
      <${Dialog} />
    </div>
  `;
}

function Page({ section, ...props }) {
  const [error] = useErrorBoundary((caught) => reportError(caught));
  const View = props.name ? section?.Item : section?.List;
  if (error)
    return html`<${Empty} title="This page could not be drawn">${String(error)}. Reload it to try again.<//>`;
  if (!View) return html`<${Empty} title="There is no such page">Choose one from the menu.<//>`;
  if (section.isForAdmins && !props.me.admin)
    return html`<${Empty} title="This page is for admins">Sign in with an admin team's key.<//>`;
  return html`<${View} ...${props} />`;
}

function Menu({ me, current, waiting }) {
  const [isOpen, setOpen] = useState(false); // on a narrow screen
  const groups = Map.groupBy(
    SECTIONS.filter((each) => me.admin || !each.isForAdmins),
    (each) => each.group,
  );
  const count =
    waiting > 0 && html`<span class="count">${waiting}<span class="visually-hidden"> waiting</span></span>`;
  const item = (section) => html`
    <${Link}
      to=${[section.name]}
      aria-current=${section === current ? "page" : undefined}
      onClick=${() => setOpen(false)}
    >
      ${section.title}${section.name === "approvals" && count}
    <//>
  `;
  return html`
    <header class="menu" data-open=${isOpen}>
      <div class="row spread">
        <span class="brand"><img src="/ui/icon.svg" alt="" width="22" height="22" />corral</span>
        <button type="button" class="toggle" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
          Menu${count}
        </button>
      </div>
      <nav aria-label="Sections">
        ${[...groups].map(
          ([group, sections]) => html`
            <div role="group" aria-label=${group}>
              <p aria-hidden="true">${group}</p>
              ${sections.map(item)}
            </div>
          `,
        )}
      </nav>
      <${QueuedRerolls} />
      <${Account} me=${me} />
    </header>
  `;
}

async function leave() {
  const drafts = draftNames().length;
  const body = `That discards ${counted(drafts, "unsaved draft")} in this browser.`;
  if (drafts && !(await confirm({ title: "Sign out?", body, label: "Sign out", isDangerous: true }))) return;
  forgetAll();
  signOut();
}

const Account = ({ me }) => html`
  <div class="account" role="group" aria-label="Account">
    <p>Team <strong>${me.team}</strong></p>
    <p class="hint">${me.key_id ? (me.admin ? "Admin" : "Not an admin") : "No key is needed"}</p>
    ${me.key_id && html`<${Button} action=${leave}>Sign out<//>`}
  </div>
`;

function Notices() {
  const [online, failure] = [useStore(isOnline), useStore(problem)];
  return html`
    <div class="notices" role="alert">
      ${
        !online &&
        html`
          <p class="note" data-tone="bad">
            corral does not answer, so this page may be out of date. It goes on by itself once corral is back.
          </p>
        `
      }
      ${
        failure &&
        html`
          <p class="note row spread" data-tone="bad">
            <span>${failure}</span>
            <button type="button" class="quiet" onClick=${() => problem.set("")}>Dismiss</button>
          </p>
        `
      }
    </div>
  `;
}
