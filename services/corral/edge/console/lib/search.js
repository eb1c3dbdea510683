// The search of a list that the page holds whole.

export function hasWords(text, search = "") {
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => text.toLowerCase().includes(word));
}
