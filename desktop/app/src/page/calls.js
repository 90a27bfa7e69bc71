// What Rust calls, with every value as JSON, and the keyboard's shortcuts.

/** What takes the focus when a dialog closes.
 * @type {HTMLElement | null} */
let behindDialog = null;

/** @param {string} selector
 * @returns {HTMLElement | null} */
const find = (selector) => document.querySelector(selector);

/** @type {Record<string, string>} */
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", "+": "=", " ": "space" };

/** Such as `ctrl+alt+b`, on any keyboard layout.
 * @param {KeyboardEvent} event */
function shortcutOf(event) {
  const held = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + (event.altKey ? "alt+" : "");
  const latin = event.key > "~" ? event.code.replace("Key", "") : event.key;
  return held + (KEY_NAMES[event.key] ?? latin.toLowerCase());
}

/** The control that names this shortcut in `data-keys`: that of the area with the focus, else the first.
 * @param {string} shortcut
 * @param {Element} focused */
function controlFor(shortcut, focused) {
  const isTyping = focused.matches("input:not([type=checkbox]), textarea");
  const isChord = shortcut.startsWith("ctrl+");
  if (isTyping && shortcut !== "ctrl+f" && !(isChord && focused.closest(".modal"))) return;
  // With a panel open, or the focus in a chat, it would be unclear which task is meant.
  const isElsewhere = find(".panel:not([inert] *)") ?? focused.closest(".beside");
  if (shortcut.endsWith("+enter") && isElsewhere) return;
  if (!isChord && focused.matches("select")) return;
  if (shortcut === "enter" && focused.matches("button, a, summary")) return;
  const named = document.querySelectorAll(`[data-keys~="${CSS.escape(shortcut)}"]:not([inert] *)`);
  const controls = [...named].filter((control) => control instanceof HTMLElement);
  return controls.find((control) => control.closest("[data-area]")?.contains(focused)) ?? controls[0];
}

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.isComposing) return;
  const control = controlFor(shortcutOf(event), document.activeElement ?? document.body);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input, textarea")) control.focus();
  else if (!event.repeat || control.matches("[data-repeats]")) control.click();
});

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
  click(selector) {
    find(selector)?.click();
  },

  leaveField() {
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  },

  /** @param {Record<string, number>} widths */
  setPaneWidths(widths) {
    for (const [pane, width] of Object.entries(widths)) {
      document.documentElement.style.setProperty(`--pane-${pane}`, `${width}px`);
    }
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
   * @this {{ send(heard: { shortcut: string } | { prefers_dark: boolean } | { resized: [string, number] }): void }}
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
    addEventListener("paneresized", (event) => {
      if (event instanceof CustomEvent) this.send({ resized: event.detail });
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

// WebKit's own menu has Cut, Copy and Paste for a field or a selection. Anywhere else it would offer Reload.
addEventListener(
  "contextmenu",
  (event) => {
    const { target } = event;
    const isSelected =
      target instanceof Node && !getSelection()?.isCollapsed && getSelection()?.containsNode(target, true);
    const isField = target instanceof Element && target.matches("input:not([type]), textarea");
    if (isField || (isSelected && target instanceof Element && target.closest("p, pre, .markdown, .message, .text"))) {
      event.stopImmediatePropagation();
    } else event.preventDefault();
  },
  true,
);

Object.assign(window, { musterPage });
