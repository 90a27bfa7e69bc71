// Resizes a pane by its `.grip`, with the pointer or the arrow keys.

const NARROWEST_PANE = 160;
const KEY_STEP = 24;

/** Gives a function that widens the grip's pane, from its present width, by a movement to the right.
 * @param {EventTarget | null} grip */
function resizerOf(grip) {
  if (!(grip instanceof HTMLElement && grip.matches(".grip") && grip.parentElement)) return;
  const [start, direction] = [grip.parentElement.offsetWidth, grip.dataset.edge === "left" ? -1 : 1];
  return (/** @type {number} */ moved) => {
    const width = Math.round(Math.max(NARROWEST_PANE, Math.min(start + direction * moved, innerWidth / 2)));
    document.documentElement.style.setProperty(`--pane-${grip.dataset.pane}`, `${width}px`);
    dispatchEvent(new CustomEvent("paneresized", { detail: [grip.dataset.pane, width] }));
  };
}

addEventListener("pointerdown", (press) => {
  const resize = resizerOf(press.target);
  if (!resize) return;
  press.preventDefault();
  const drag = new AbortController();
  addEventListener("pointermove", (move) => (move.buttons ? resize(move.clientX - press.clientX) : drag.abort()), drag);
  addEventListener("pointerup", () => drag.abort(), drag);
});

addEventListener(
  "keydown",
  (event) => {
    const [resize, step] = [resizerOf(event.target), { ArrowLeft: -KEY_STEP, ArrowRight: KEY_STEP }[event.key]];
    if (!resize || !step || event.altKey) return;
    event.preventDefault();
    resize(step);
  },
  true,
);
