// The few things that only the page can do. `page.rs` calls them, with every value as JSON.

/** What takes the focus when a dialog closes.
 * @type {HTMLElement | null} */
let behindDialog = null;

/** @param {string} selector
 * @returns {HTMLElement | null} */
const find = (selector) => document.querySelector(selector);

/** Such as `ctrl+alt+b`, on any keyboard layout.
 * @param {KeyboardEvent} event */
function shortcutOf(event) {
  const held = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + (event.altKey ? "alt+" : "");
  const latin = event.key > "~" ? event.code.replace("Key", "") : event.key;
  return held + latin.toLowerCase();
}

const musterPage = {
  /** @param {string} selector */
  focus(selector) {
    find(selector)?.focus();
  },

  /** @param {string} selector */
  focusAfterDialog(selector) {
    behindDialog = find(selector);
  },

  restoreFocus() {
    if (document.activeElement === document.body) behindDialog?.focus();
  },

  /** @param {string} selector */
  reveal(selector) {
    find(selector)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  },

  /** @param {string} selector */
  scrollToEnd(selector) {
    const element = find(selector);
    if (element) element.scrollTop = element.scrollHeight;
  },

  /** @param {string} selector
   * @param {number} x
   * @param {number} y */
  scrollBy(selector, x, y) {
    find(selector)?.scrollBy(x, y);
  },

  /** @param {string} selector
   * @param {string} old
   * @param {string} text */
  replaceText(selector, old, text) {
    const field = find(selector);
    if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return;
    const typedSince = field.value.startsWith(old) ? field.value.slice(old.length) : "";
    field.value = text + typedSince;
    if (typedSince) field.dispatchEvent(new Event("input", { bubbles: true }));
  },

  /** Never ends, since Dioxus closes the channel of a script that has.
   * @this {{ send(heard: { shortcut: string } | { prefers_dark: boolean }): void }}
   * @param {string[]} shortcuts
   * @returns {Promise<never>} */
  listen(shortcuts) {
    // On the window, because keys go to the body once the focused element is gone.
    addEventListener("keydown", (event) => {
      const shortcut = shortcutOf(event);
      if (event.defaultPrevented || event.isComposing || !shortcuts.includes(shortcut)) return;
      event.preventDefault();
      // A shortcut first leaves a field that saves when it is left.
      const holder = document.activeElement?.closest("[data-holds-focus]");
      if (shortcut !== "escape" && holder instanceof HTMLElement) holder.focus();
      this.send({ shortcut });
    });
    const dark = matchMedia("(prefers-color-scheme: dark)");
    const tellScheme = () => this.send({ prefers_dark: dark.matches });
    dark.addEventListener("change", tellScheme);
    tellScheme();
    return new Promise(() => {});
  },
};

addEventListener("focusin", ({ target }) => {
  if (target instanceof HTMLElement && !target.closest(".scrim")) behindDialog = target;
});

// On a double click in an empty textarea, WebKit drops the caret and keys go nowhere.
addEventListener("mousedown", (event) => {
  if (event.detail > 1 && event.target instanceof HTMLTextAreaElement && !event.target.value) event.preventDefault();
});

Object.assign(window, { musterPage });
