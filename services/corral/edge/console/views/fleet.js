import { newest, path } from "../api.js";
import { badge, code, empty, figures, h, heading, muted, update } from "../dom.js";
import { counted, number } from "../format.js";

const MOST_PIPS = 16;

export function fleet(page) {
  const [summary, cards] = [h("div"), h("div.cards")];
  page.root.append(heading("Fleet"), summary, cards);
  const read = newest(() => page.get("/v1/hosts"));

  async function refresh() {
    const { hosts, waiting } = await read();
    const serving = hosts.filter((host) => host.healthy && !host.drained);
    const sum = (some, name) => some.reduce((total, host) => total + host[name], 0);
    update(
      summary,
      figures({
        "Hosts taking calls": `${serving.length} of ${hosts.length}`,
        "Slots in use": `${sum(hosts, "in_flight")} of ${sum(serving, "slots")}`,
        "Calls waiting": number(waiting),
        "Models loaded": new Set(hosts.flatMap((host) => host.loaded.map((model) => model.name))).size,
      }),
      !hosts.some((host) => host.healthy) &&
        empty(
          "No host answers",
          "Start Ollama, or check ",
          code("hosts"),
          " in the config. ",
          code("corral doctor"),
          " says more.",
        ),
    );
    update(
      cards,
      hosts.map((host) => card(host, drainButton(host))),
    );
  }

  function drainButton({ name, drained }) {
    const [label, action] = drained ? ["Undrain", "undrain"] : ["Drain", "drain"];
    const work = () => page.post(path`/v1/hosts/${name}/${action}`).then(refresh);
    return page.button(label, work, { id: `drain-${name}`, "aria-label": `${label} ${name}` });
  }

  return page.keep(refresh, 1);
}

function card(host, button) {
  const state = !host.healthy ? "down" : host.drained ? "drained" : "up";
  const pips = Math.min(host.slots, MOST_PIPS);
  const isUsed = (pip) => pip < (host.in_flight * pips) / host.slots;
  const row = (name, ...content) => [h("dt", null, name), h("dd", null, content)];
  return h(
    "section.card",
    { "aria-label": host.name },
    h("div.row.spread", null, h("div.row", null, h("h2", null, host.name), badge(state)), button),
    h("p.muted", null, host.url, host.version && ` · Ollama ${host.version}`),
    h(
      "dl.facts",
      null,
      row(
        "Slots",
        h(
          "span.pips",
          null,
          Array.from({ length: pips }, (_, pip) => h(isUsed(pip) ? "i.used" : "i")),
        ),
        `${host.in_flight} of ${host.slots} in use`,
      ),
      row("Loaded", host.loaded.length ? host.loaded.map(loaded) : muted("Nothing")),
      row("Installed", counted(host.installed.length, "model")),
    ),
    host.error && h("p.bad", null, `Down: ${host.error}. Start Ollama there, or fix the address.`),
    host.breakers.map((each) => h("p.bad", null, `Calls for ${each.model} avoid this host: ${each.error}.`)),
    host.installed
      .filter((each) => each.differs)
      .map((each) => h("p.warn", null, `${each.name} differs from the other hosts'.`)),
  );
}

function loaded({ name, num_ctx: window, gpu_share: share }) {
  const spilled =
    share > 0 && share < 1 && h("span.warn", null, ` ${Math.round(100 * (1 - share))}% on the CPU`);
  return h("div", null, name, window > 0 && muted(` ${number(window)} tokens`), spilled);
}
