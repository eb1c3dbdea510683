// Shows the view that the address names, and asks for a key when the server wants one.

import { key } from "./api.js";
import { empty, field, h } from "./dom.js";
import { Page } from "./page.js";
import { batch } from "./views/batch.js";
import { batches } from "./views/batches.js";
import { chat } from "./views/chat.js";
import { fleet } from "./views/fleet.js";
import { run, runs } from "./views/runs.js";
import { schedule, schedules } from "./views/schedules.js";
import { usage } from "./views/usage.js";

// By section: its view, and the view of one of its things.
const VIEWS = new Map([
  ["fleet", [fleet]],
  ["chat", [chat, chat]],
  ["runs", [runs, run]],
  ["batches", [batches, batch]],
  ["schedules", [schedules, schedule]],
  ["usage", [usage]],
]);

const main = document.querySelector("main");
const signOut = document.getElementById("sign-out");
let page;

function open(view, query, name) {
  page?.close();
  signOut.hidden = !key.get();
  const opened = (page = new Page(h("div"), new URLSearchParams(query), () => open(signIn)));
  main.replaceChildren(opened.root);
  opened.attempt(() => view(opened, name && decodeURIComponent(name)), view);
}

function route() {
  const [address, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, name] = (address || "fleet").split("/");
  document.title = "corral";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · corral`;
  }
  open(VIEWS.get(section)?.[name ? 1 : 0] ?? lost, query, name);
}

function lost({ root }) {
  root.append(empty("There is no such page", "Choose a section above."));
}

function signIn({ root }) {
  const refused =
    key.get() && h("p.bad", { role: "alert" }, "This key is not known. Check it, or ask for a new one.");
  key.forget();
  signOut.hidden = true;
  const input = h("input", {
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    autocomplete: "current-password",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    key.set(input.value.trim());
    route();
  };
  root.append(
    h(
      "form.card.sign-in",
      { onsubmit },
      h("h1", null, "Sign in"),
      h("p.muted", null, "Use your team's API key. It is kept until you close this tab."),
      refused,
      field("Key", input),
      h("button.primary", null, "Sign in"),
    ),
  );
  input.focus();
}

signOut.addEventListener("click", () => {
  key.forget();
  route();
});
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  route();
});
route();
