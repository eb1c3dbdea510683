// JSON that keeps every digit. JavaScript would round the id 1234567890123456789 to 1234567890123456800.

export const keepsDigits = "rawJSON" in JSON;

// A whole number beyond 2^53 becomes an object that JSON.stringify writes as its digits.
export const parse = (text) =>
  JSON.parse(text, (_, value, { source }) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );

const INVISIBLE = /[\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]/gu;
const escaped = (character) =>
  character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

// For people. Invisible characters are spelt out, since some of them reorder the text around them.
export const show = (value, indent = 2) => JSON.stringify(value, null, indent).replace(INVISIBLE, escaped);
