// Requests that start a run. If the answer is lost and the user tries again, they get the same run.

import { request } from "./api.js";
import { tabStore } from "./saved.js";

export const randomName = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

// FNV-1a. The browser offers its own hashes only over TLS or on localhost.
function checksum(text) {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return (hash >>> 0).toString(36);
}

// The last request of this name that corral has not answered: { checksum, key }.
const unanswered = (name) => tabStore(`unanswered/${name}`);

// Sending the same body under the same `name` again, after a reload too, keeps the idempotency key.
export async function postOnce(name, route, body = {}) {
  const [last, sum] = [unanswered(name), checksum(JSON.stringify(body))];
  if (last.value?.checksum !== sum) last.set({ checksum: sum, key: randomName() });
  const answer = await request("POST", route, { body, headers: { "Idempotency-Key": last.value.key } });
  last.set(null);
  return answer;
}

// For when the user has moved on, so that the same request is a new one and no retry.
export const giveUp = (name) => unanswered(name).set(null);
