/** A value, and those who want to know when it changes.
 * @template T */
export class Watched {
  /** @type {((value: T, before: T) => void)[]} */
  #watchers = [];

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  set(value) {
    const before = this.value;
    this.value = value;
    for (const watcher of this.#watchers) watcher(value, before);
  }

  /** @param {(value: T, before: T) => void} watcher */
  watch(watcher) {
    this.#watchers.push(watcher);
  }
}
