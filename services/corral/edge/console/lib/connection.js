// Whether corral answers, and whose key this tab has. One small request, repeated, finds out both.

import { apiKey, get, lastFailure } from "./api.js";
import { Store } from "./store.js";

const CHECK_SECONDS = 3;
const PATIENCE_SECONDS = 8;

export const isOnline = new Store(true);
export const isVisible = new Store(!document.hidden);

// The body of /v1/me. It is undefined until corral has answered, and null while a key is needed.
export const identity = new Store(undefined);

// Why the last key was not taken.
export const keyProblem = new Store("");

let checking = null;
let timer;

async function check() {
  clearTimeout(timer);
  const key = apiKey.get();
  const outcome = await get("/v1/me", AbortSignal.timeout(PATIENCE_SECONDS * 1000)).catch((error) => error);
  if (key !== apiKey.get()) return check();
  isOnline.set(!(outcome instanceof Error && outcome.isTemporary));
  if (!(outcome instanceof Error)) {
    if (JSON.stringify(outcome) !== JSON.stringify(identity.value)) identity.set(outcome);
  } else if (!outcome.isTemporary) {
    const cause = outcome.message.replace(/; send .*/, "."); // that advice is about headers
    if (key || outcome.status !== 401) keyProblem.set(cause);
    apiKey.forget();
    identity.set(null);
  }
  // While a key is being typed, each check would only add a refusal to the records.
  if (identity.value !== null || !isOnline.value)
    timer = setTimeout(() => isVisible.value && checkNow(), CHECK_SECONDS * 1000);
}

function checkNow() {
  checking ??= check().finally(() => (checking = null));
  return checking;
}

export function signIn(key) {
  keyProblem.set("");
  apiKey.set(key);
  return checkNow();
}

export function signOut() {
  keyProblem.set("");
  apiKey.forget();
  identity.set(null);
}

export function watchConnection() {
  document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));
  isVisible.subscribe((visible) => visible && identity.value !== null && checkNow());
  lastFailure.subscribe(({ status }) => [0, 401].includes(status) && checkNow());
  checkNow();
}
