// Keeps a page current, sends its forms without leaving it, and keeps what was typed. The server draws everything.

/** The server's pulse comes twice in this time. */
const SILENCE_MS = 32_000;
const REDIAL_MS = 1500;
const SENT_SHOWN_MS = 3000;
const SEND_MS = 20_000;
/** A button that has just appeared, moved or changed takes no tap, which was meant for what was there before. */
const SETTLE_MS = 700;
const OFFLINE = "No connection. What you type is kept, and the page catches up by itself.";

/** @typedef {HTMLInputElement | HTMLTextAreaElement} Field */

/** @type {WeakMap<Element, number>} */
const changedAt = new WeakMap();
/** @type {EventSource | undefined} */
let stream;
let redial = 0;
let isReading = false;
let isStale = false;
let isSending = false;
/** Why the page could last not be read. */
let trouble = "";

function random() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16)).join("");
}

/** @param {string} name */
function keptSecret(name) {
  const secret = localStorage.getItem(name) ?? random();
  localStorage.setItem(name, secret);
  return secret;
}

/** @param {string} text */
function tell(text) {
  const status = document.getElementById("status");
  if (status) Object.assign(status, { textContent: text, hidden: !text });
}

/** @param {string} text */
function tellTrouble(text) {
  trouble = text;
  tell(text);
}

/** Puts the change on screen in the address, so that a reload or Back cannot swap it for another. */
function pinChange() {
  const tree = new URLSearchParams(document.body.dataset.again).get("tree");
  if (tree && !location.search) history.replaceState(null, "", `?tree=${tree}`);
}

/**
 * @param {ParentNode} within
 * @returns {Field[]}
 */
function fieldsIn(within) {
  return Array.from(within.querySelectorAll("form textarea, form input:not([type])"));
}

/** @param {Field} field */
function draftName(field) {
  return `draft ${field.form?.id} ${field.name}`;
}

/**
 * @param {ParentNode} within
 * @returns {HTMLInputElement[]}
 */
function optionsIn(within) {
  return Array.from(within.querySelectorAll("form input[type=radio]"));
}

function restoreDrafts() {
  for (const option of optionsIn(document)) option.checked = localStorage.getItem(draftName(option)) === option.value;
  for (const field of fieldsIn(document).filter((field) => !field.value)) {
    field.value = localStorage.getItem(draftName(field)) ?? "";
    if (field.value) field.closest("details")?.setAttribute("open", "");
  }
}

/**
 * Makes `old` like `fresh`, and leaves alone what the user has typed, chosen, opened or focused.
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  if ((old.hasAttribute("data-keep") && fresh.hasAttribute("data-keep")) || old.isEqualNode(fresh)) return;
  if (old instanceof HTMLFormElement) changedAt.set(old, performance.now());
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const id = (/** @type {Node} */ node) => (node instanceof Element ? node.id : "");
  const wanted = Array.from(fresh.childNodes);
  const ids = new Set(wanted.map(id));
  for (const gone of Array.from(old.children).filter((child) => child.id && !ids.has(child.id))) gone.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    // Moving a field would take its keyboard away, so what stands before it is removed instead.
    const isLater = id(node) && Array.from(old.children).some((child) => child.id === id(node));
    while (isLater && next && id(next) !== id(node)) {
      const passed = next;
      next = next.nextSibling;
      passed.remove();
    }
    if (next?.nodeName === node.nodeName && id(next) === id(node)) {
      if (next instanceof Element && node instanceof Element) morph(next, node);
      else if (next.nodeValue !== node.nodeValue) next.nodeValue = node.nodeValue;
      next = next.nextSibling;
    } else {
      old.insertBefore(node, next);
      if (node instanceof Element) changedAt.set(node, performance.now());
    }
  }
  while (next) {
    const passed = next;
    next = next.nextSibling;
    passed.remove();
  }
}

/** @param {Response} response */
async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** @param {Document} page */
function problemIn(page) {
  return page.getElementById("problem")?.textContent ?? OFFLINE;
}

function showEndOfChat() {
  if (document.getElementById("chat") && !location.search) scrollTo(0, document.body.scrollHeight);
}

async function readAgain() {
  isStale = true;
  if (isReading) return;
  isReading = true;
  try {
    while (isStale) {
      isStale = false;
      const again = document.body.dataset.again;
      const address = location.pathname + (again ? `?${again}` : location.search);
      const response = await fetch(address, { headers: { "muster-again": "1" }, signal: AbortSignal.timeout(SEND_MS) });
      if (response.status === 401) {
        localStorage.clear();
        return location.reload();
      }
      const page = await pageOf(response);
      if (response.status >= 500) listenIn(REDIAL_MS);
      if (!response.ok) return tellTrouble(problemIn(page));
      const isAtEnd = innerHeight + scrollY > document.body.scrollHeight - 80;
      const live = document.body.dataset.live;
      document.title = page.title;
      const tops = new Map(Array.from(document.forms, (form) => [form, form.getBoundingClientRect().top]));
      morph(document.body, page.body);
      restoreDrafts();
      pinChange();
      if (isAtEnd) showEndOfChat();
      for (const [form, top] of tops) {
        if (Math.abs(form.getBoundingClientRect().top - top) > 8) changedAt.set(form, performance.now());
      }
      if (document.getElementById("status")?.textContent === trouble) tell("");
      if (live !== document.body.dataset.live) listen();
    }
  } catch {
    tellTrouble(OFFLINE);
    listenIn(REDIAL_MS);
  } finally {
    isReading = false;
  }
}

/** @param {number} milliseconds */
function listenIn(milliseconds) {
  clearTimeout(redial);
  redial = window.setTimeout(listen, milliseconds);
}

/** A hidden page holds no connection, since a browser allows each host only six. */
function listen() {
  stream?.close();
  clearTimeout(redial);
  if (document.hidden) return;
  stream = new EventSource(`/live?${document.body.dataset.live}`);
  listenIn(SILENCE_MS);
  stream.onmessage = ({ data }) => {
    listenIn(SILENCE_MS);
    if (data === "changed") readAgain();
  };
  stream.onerror = () => {
    stream?.close();
    listenIn(REDIAL_MS);
    readAgain();
  };
}

/** @param {Element | null} element */
function isSettled(element) {
  for (let part = element; part; part = part.parentElement) {
    if (performance.now() - (changedAt.get(part) ?? -SETTLE_MS) < SETTLE_MS) return false;
  }
  return true;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const body = new URLSearchParams(Array.from(new FormData(form, button), ([name, value]) => [name, String(value)]));
  const headers = new Headers({ "muster-key": keptSecret("key") });
  // Words that are sent again after a lost answer must not count twice. A bare button may well be meant twice.
  if (fieldsIn(form).some((field) => !field.inputMode && field.value))
    headers.set("muster-once", keptSecret(`once ${form.id}`));
  const response = await fetch(form.action, { method: "POST", headers, body, signal: AbortSignal.timeout(SEND_MS) });
  if (response.status === 401) return location.assign("/pair");
  if (!response.redirected) {
    tell(problemIn(await pageOf(response)));
    return readAgain();
  }
  localStorage.removeItem(`once ${form.id}`);
  for (const field of fieldsIn(form)) {
    // What was typed while it was on its way stays.
    const sent = body.get(field.name)?.replaceAll("\r\n", "\n") ?? "";
    field.value = field.value.startsWith(sent) ? field.value.slice(sent.length) : field.value;
    keepDraft(field);
  }
  tell("");
  for (const option of optionsIn(form)) localStorage.removeItem(draftName(option));
  if (new URL(response.url).pathname !== location.pathname) {
    sessionStorage.setItem("sent", `Sent: ${button?.textContent}`);
    return location.assign(response.url);
  }
  showEndOfChat();
  await readAgain();
}

/** @param {Field} field */
function keepDraft(field) {
  if (field.value) localStorage.setItem(draftName(field), field.value);
  else localStorage.removeItem(draftName(field));
}

addEventListener("input", ({ target }) => {
  const field = [...fieldsIn(document), ...optionsIn(document)].find((field) => field === target);
  if (field) keepDraft(field);
});

addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || isSending) return;
  if (!isSettled(form)) return tell("This has just changed. Look again, then tap once more.");
  isSending = true;
  document.documentElement.ariaBusy = "true";
  await send(form, event.submitter).catch(() => tell("No answer came. What you typed is kept: send it again."));
  document.documentElement.ariaBusy = null;
  isSending = false;
});

addEventListener("click", ({ target }) => {
  if (target === document.getElementById("status")) tell("");
});

if (document.body.dataset.live !== undefined) {
  if (document.body.hasAttribute("data-unbound")) {
    // If this fails, the next page does it.
    fetch("/bind", { method: "POST", headers: { "muster-key": keptSecret("key") }, keepalive: true }).catch(() => {});
  }
  for (const name of ["visibilitychange", "online", "pageshow"]) addEventListener(name, listen);
  restoreDrafts();
  pinChange();
  showEndOfChat();
  const sent = sessionStorage.getItem("sent") ?? "";
  sessionStorage.removeItem("sent");
  tell(sent);
  setTimeout(() => document.getElementById("status")?.textContent === sent && tell(""), SENT_SHOWN_MS);
}

export {};
