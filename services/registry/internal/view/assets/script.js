// @ts-check
// Pages work without this. It adds copying, and keeps parts of a page current.

/** @type {number} */
const pollMilliseconds = 2000;

/**
 * Copies the text before a button.
 * @param {HTMLElement} button
 * @returns {Promise<void>}
 */
async function copy(button) {
  const source = /** @type {HTMLElement} */ (button.previousElementSibling);
  getSelection()?.selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // A frame, or a page without TLS, may be denied the clipboard's API.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/**
 * Replaces the element that has data-live when the server gives it another value, until it gives none.
 * @returns {Promise<void>}
 */
async function poll() {
  const shown = /** @type {HTMLElement | null} */ (document.querySelector("[data-live]"));
  if (!shown?.dataset.live) return;
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.redirected || response?.status === 401) return location.reload();
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
    const fresh = /** @type {HTMLElement | null} */ (page.querySelector("[data-live]"));
    if (fresh && fresh.dataset.live !== shown.dataset.live) replace(shown, fresh);
  }
  setTimeout(poll, pollMilliseconds);
}

/**
 * Replaces an element, and leaves the keyboard's focus at the same place in it.
 * @param {HTMLElement} shown
 * @param {HTMLElement} fresh
 * @returns {void}
 */
function replace(shown, fresh) {
  /** @type {(parent: HTMLElement) => HTMLElement[]} */
  const controls = (parent) => Array.from(parent.querySelectorAll("a, button, summary"));
  const focused = controls(shown).findIndex((control) => control === document.activeElement);
  shown.replaceWith(fresh);
  controls(fresh)[focused]?.focus({ preventScroll: true });
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.matches("[data-copy]")) copy(target);
});

// A page that answers a form names the address that a reload should fetch, in place of sending the form again.
const address = document.querySelector("[data-address]")?.getAttribute("data-address");
if (address) history.replaceState(null, "", address);

// A page that Back restores from memory has nonces that may be spent, so its buttons would only show their old results.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) location.reload();
});

setTimeout(poll, pollMilliseconds);
