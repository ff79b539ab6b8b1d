// Web storage, which falls back to memory in a browser that refuses it.

/**
 * @param {"sessionStorage" | "localStorage"} area
 * @param {string} name
 * @returns {{get(): string, set(value: string): void}} The empty string stands for no value.
 */
export function stored(area, name) {
  const key = `ragsplice.${name}`;
  let current = "";
  const attempt = (/** @type {(storage: Storage) => void} */ action) => {
    try {
      action(window[area]);
    } catch {
      // `current` lasts until the page is loaded again.
    }
  };
  attempt((storage) => (current = storage.getItem(key) ?? ""));
  return {
    get: () => current,
    set(value) {
      current = value;
      attempt((storage) => (value ? storage.setItem(key, value) : storage.removeItem(key)));
    },
  };
}
