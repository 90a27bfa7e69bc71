// Nothing by accident: drops the input that was meant for something else, before any handler sees it.

/** How long a button must have been what and where it is before it takes a click. Nobody reads and aims faster. */
const SETTLE_MS = 400;
const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 8;
/** Keys this soon after the last one are still part of the same text. */
const TYPING_MS = 800;
const ACTING = ":is(.button, .icon-button, .switch):not([data-repeats])";
const PRESSABLE = ":is(button, a, label, summary, select, [type=checkbox], [role=option], .card):not([data-repeats])";

/** @type {WeakMap<Element, { meaning: string, place: string, changedAt: number, movedAt: number }>} */
const buttons = new WeakMap();
let lastPress = { at: -Infinity, x: 0, y: 0, isRepeat: false, isOnControl: false };
/** @type {{ event: KeyboardEvent, wasStray: boolean } | null} */
let lastKey = null;

/** Notes what a button does and where it is. `data-subject` names what it acts on.
 * @param {Element} button
 * @param {boolean} wasScrolled */
function look(button, wasScrolled = false) {
  const subject = button.closest("[data-subject]")?.getAttribute("data-subject");
  const meaning = [subject, button.textContent, button.ariaLabel, button.matches(":disabled")].join();
  const { x, y } = button.getBoundingClientRect();
  const [place, now, known] = [`${Math.round(x)} ${Math.round(y)}`, performance.now(), buttons.get(button)];
  const changedAt = known?.meaning === meaning ? known.changedAt : now;
  const movedAt = known && (known.place === place || wasScrolled) ? known.movedAt : now;
  const seen = { meaning, place, changedAt, movedAt };
  buttons.set(button, seen);
  return seen;
}

/** @param {Element} target
 * @param {boolean} byPointer A key finds its button wherever that has moved. */
function isSettled(target, byPointer) {
  const button = target.closest(ACTING);
  if (!button) return true;
  const { changedAt, movedAt } = look(button);
  return performance.now() - Math.max(changedAt, byPointer ? movedAt : 0) >= SETTLE_MS;
}

/** @param {Event} event */
function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {MouseEvent} event */
function guardPress(event) {
  const { target, clientX: x, clientY: y, timeStamp: at } = event;
  if (!(target instanceof Element) || event.button !== 0) return;
  if (event.type === "pointerdown") {
    const isNear = Math.hypot(x - lastPress.x, y - lastPress.y) < DOUBLE_CLICK_PIXELS;
    const isRepeat = isNear && at - lastPress.at < DOUBLE_CLICK_MS;
    const isOnControl = target.closest(PRESSABLE) !== null || target.matches(".scrim");
    // In text, a double click still selects a word.
    lastPress = { at, x, y, isRepeat, isOnControl: (isRepeat && lastPress.isOnControl) || isOnControl };
  }
  const byPointer = event.type !== "click" || event.detail > 0;
  const isRepeat = byPointer && (lastPress.isRepeat || event.detail > 1);
  if ((isRepeat && lastPress.isOnControl) || !isSettled(target, byPointer)) return drop(event);
  // A key that is struck twice acts once.
  const struck = byPointer ? null : buttons.get(target);
  if (struck) struck.changedAt = performance.now();
}

for (const type of /** @type {const} */ (["pointerdown", "mousedown", "click"]))
  addEventListener(type, guardPress, true);

/** @param {EventTarget | null} target */
const takesText = (target) => target instanceof Element && target.matches("input:not([type]), textarea, select");

/** Whether the user is typing a text that no field gets: its field has gone, or its last letter was no shortcut.
 * @param {KeyboardEvent} event */
function isStray({ target, key, timeStamp }) {
  if (!lastKey || takesText(target) || (key.length > 1 && key !== "Enter")) return false;
  const { event: last, wasStray } = lastKey;
  if (last.key.length > 1 || timeStamp - last.timeStamp > TYPING_MS) return false;
  const hasGone = last.target instanceof Element && !last.target.isConnected;
  return wasStray || (takesText(last.target) ? hasGone : !last.defaultPrevented && last.key !== " ");
}

addEventListener(
  "keydown",
  (event) => {
    const { target, key } = event;
    if (!(target instanceof Element) || key === "Shift") return;
    lastKey = event.ctrlKey || event.altKey ? null : { event, wasStray: isStray(event) };
    if (lastKey?.wasStray || (event.repeat && ["Enter", " "].includes(key) && target.closest(PRESSABLE))) drop(event);
  },
  true,
);

/** @type {{ hasChanged: boolean } | null} */
let dueSurvey = null;

/** @param {boolean} hasChanged Otherwise the user has only scrolled. */
function surveySoon(hasChanged) {
  if (!dueSurvey) {
    requestAnimationFrame(() => {
      for (const button of document.querySelectorAll(ACTING)) look(button, !dueSurvey?.hasChanged);
      dueSurvey = null;
    });
  }
  dueSurvey = { hasChanged: hasChanged || Boolean(dueSurvey?.hasChanged) };
}

const ANY_CHANGE = { subtree: true, childList: true, characterData: true, attributes: true };
new MutationObserver(() => surveySoon(true)).observe(document, ANY_CHANGE);
for (const type of ["scroll", "resize"]) addEventListener(type, () => surveySoon(false), true);

Object.assign(window, { isSettled });
