// Files that the user has picked, as the API takes them.

const MOST_BYTES = 20 * 2 ** 20;

// Refuses before reading, since a huge file would freeze the tab.
export function checkSize(file) {
  if (file.size > MOST_BYTES) throw new Error(`${file.name} is over 20 MiB; choose a smaller file.`);
}

export function base64Of(file) {
  checkSize(file);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").slice(1).pop() ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read; choose it again.`));
    reader.readAsDataURL(file);
  });
}
