// What depends on where things lie in a scroller. Rust asks for each with an attribute.

const SCROLLER = ".files, .viewer, .rows";
const MAX_MARKS = 2000;
/** What is drawn around a spot still shifts it for a while. */
const PIN_MS = 1500;

/** @type {WeakMap<Element, IntersectionObserver>} */
const lookouts = new WeakMap();
/** @type {WeakSet<Element>} */
const restored = new WeakSet();
/** @type {Map<string, number>} */
const scrollPositions = new Map();
let spot = { number: 0, until: 0 };

/** `.unseen` holds a place, and is clicked when it is a screen away from the view. */
function watchUnseen() {
  for (const holder of document.querySelectorAll(".unseen")) {
    const root = holder.closest(SCROLLER) ?? document.body;
    /** @type {IntersectionObserverCallback} */
    const draw = (entries, observer) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        observer.unobserve(target);
        if (target instanceof HTMLElement) target.click();
      }
    };
    const lookout = lookouts.get(root) ?? new IntersectionObserver(draw, { root, rootMargin: "0px 0px 100%" });
    lookouts.set(root, lookout);
    lookout.observe(holder);
  }
}

/** `data-spot` is scrolled to once for each new number, and stays in view until the user moves on. */
function showSpot() {
  for (const element of document.querySelectorAll("[data-spot]")) {
    const number = Number(element.getAttribute("data-spot"));
    if (number > spot.number) spot = { number, until: performance.now() + PIN_MS };
    if (number === spot.number && performance.now() < spot.until) {
      element.scrollIntoView({ block: element.matches(".file") ? "start" : "center", inline: "nearest" });
    }
  }
}

/** `data-keeps-scroll` names a position that outlasts its element. */
function restoreScrolling() {
  for (const scroller of document.querySelectorAll("[data-keeps-scroll]")) {
    if (restored.has(scroller)) continue;
    restored.add(scroller);
    scroller.scrollTop = scrollPositions.get(scroller.getAttribute("data-keeps-scroll") ?? "") ?? 0;
  }
}

/** The ranges within `area` that hold `query`, also across the colours of a line.
 * @param {Element} area
 * @param {string} query */
function rangesOf(area, query) {
  const walker = document.createTreeWalker(area, NodeFilter.SHOW_TEXT);
  const pieces = [];
  let text = "";
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    pieces.push({ node, start: text.length });
    text += node.nodeValue;
  }
  const ranges = [];
  let piece = 0;
  for (const found of text.matchAll(new RegExp(query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "gi"))) {
    const [range, end] = [new Range(), found.index + found[0].length];
    while (pieces[piece + 1]?.start <= found.index) piece++;
    range.setStart(pieces[piece].node, found.index - pieces[piece].start);
    while (pieces[piece + 1]?.start < end) piece++;
    range.setEnd(pieces[piece].node, end - pieces[piece].start);
    if (ranges.push(range) === MAX_MARKS) break;
  }
  return ranges;
}

/** `data-find` holds a text to mark in its area. */
function markFound() {
  const ranges = [...document.querySelectorAll("[data-find]:not([data-find=''])")].flatMap((bar) => {
    const scroller = bar.closest("[data-area]")?.querySelector(".files, .viewer, .timeline");
    return scroller ? rangesOf(scroller, bar.getAttribute("data-find") ?? "") : [];
  });
  if (ranges.length) CSS.highlights?.set("found", new Highlight(...ranges));
  else CSS.highlights?.delete("found");
}

/** The `.on-top` of the file at the top of a review is clicked.
 * @param {Element} scroller */
function tellTopFile(scroller) {
  const top = scroller.getBoundingClientRect().top + 40;
  const file = [...scroller.querySelectorAll(".file")].find((file) => file.getBoundingClientRect().bottom > top);
  const signal = file?.querySelector(".on-top");
  if (signal instanceof HTMLElement && performance.now() > spot.until) signal.click();
}

let isFrameDue = false;
new MutationObserver(() => {
  if (isFrameDue) return;
  isFrameDue = true;
  requestAnimationFrame(() => {
    isFrameDue = false;
    for (const step of [restoreScrolling, showSpot, watchUnseen, markFound]) step();
  });
}).observe(document, { subtree: true, childList: true, attributeFilter: ["data-spot", "data-find"] });

addEventListener(
  "scroll",
  ({ target }) => {
    if (!(target instanceof Element)) return;
    const name = target.getAttribute("data-keeps-scroll");
    if (name && restored.has(target)) scrollPositions.set(name, target.scrollTop);
    if (target.matches(".files")) tellTopFile(target);
  },
  true,
);

for (const type of ["wheel", "pointerdown", "keydown"]) {
  addEventListener(type, () => Object.assign(spot, { until: 0 }), { capture: true, passive: true });
}
