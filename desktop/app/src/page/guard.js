// Nothing by accident: drops the input that was meant for something else, before any handler sees it.

/** How long a button must have been what and where it is before it takes a click. Nobody reads and aims faster. */
const SETTLE_MS = 400;
const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 8;
/** Keys this soon after the last one are still part of the same text. */
const TYPING_MS = 1500;
const ACTING = ":is(.button, .icon-button, .switch):not([data-repeats])";
const PRESSABLE = ":is(button, a, label, summary, select, [type=checkbox], [role=option], .card):not([data-repeats])";

/** @type {WeakMap<Element, { meaning: string, place: string, changedAt: number, movedAt: number }>} */
const buttons = new WeakMap();
let lastPress = { at: -Infinity, x: 0, y: 0, isRepeat: false, isOnControl: false };
/** @type {{ field: Element, at: number } | null} */
let typing = null;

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

addEventListener(
  "keydown",
  (event) => {
    const { target, key, timeStamp: at } = event;
    if (!(target instanceof Element) || event.ctrlKey || event.altKey) return;
    const isField = target.matches("input:not([type]), textarea");
    // The field has gone while the user was typing in it.
    const isStray = !isField && typing && !typing.field.isConnected && at - typing.at < TYPING_MS;
    if (isStray || (event.repeat && ["Enter", " "].includes(key) && target.closest(PRESSABLE))) drop(event);
    if (["Enter", "Escape"].includes(key)) typing = null;
    else if (isField) typing = { field: target, at };
    else if (isStray && typing) typing.at = at;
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
