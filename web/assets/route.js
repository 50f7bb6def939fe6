// The address is all the state of a view, so that it can be shared. It has a query and no path, so that it also
// works below a proxy's prefix.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query Null and undefined are left out. */

export const NAVIGATION = "navigation";
const REST_MILLISECONDS = 120;
const gliding = { timer: 0, reached: "" };

export function currentRoute() {
  return new URLSearchParams(location.search);
}

/** @param {Query} query */
export function spelled(query) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`.replaceAll("%3A", ":");
}

/** The address of this view with some changes. @param {Query} changes */
export function changed(changes) {
  return spelled({ ...Object.fromEntries(currentRoute()), ...changes });
}

/** The address of another view, of the same group. @param {Query} query */
export function linkTo(query) {
  return spelled({ group: currentRoute().get("group"), ...query });
}

/** @param {string} address @param {"push" | "replace"} step Whether Back should return to the present address. */
export function go(address, step = "push") {
  rememberScroll();
  const isNew = step === "push" && new URL(address, location.href).href !== location.href;
  history[isNew ? "pushState" : "replaceState"]({ scrollY }, "", address);
  dispatchEvent(new Event(NAVIGATION));
}

/** For a control that is dragged: goes once it rests, and Back undoes the whole move. @param {string} address */
export function glide(address) {
  clearTimeout(gliding.timer);
  gliding.timer = setTimeout(() => {
    go(address, gliding.reached === location.href ? "replace" : "push");
    gliding.reached = location.href;
  }, REST_MILLISECONDS);
}

function rememberScroll() {
  history.replaceState({ scrollY }, "");
}

/** Follows the explorer's own links without a reload. */
export function takeOverLinks() {
  history.scrollRestoration = "manual";
  addEventListener("scrollend", rememberScroll);
  addEventListener("click", (event) => {
    const address = event.target instanceof Element ? event.target.closest("a")?.getAttribute("href") : null;
    const wantsAnotherTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (address?.startsWith("?") && !wantsAnotherTab) {
      event.preventDefault();
      go(address);
    }
  });
}
