// The URL's fragment says what is shown: #/workloads?q=web. So the page works under any path of a proxy.

export function route() {
  const [, page, query] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { page: page || "fleet", query: new URLSearchParams(query) };
}

/**
 * @param {string} page
 * @param {Record<string, string>} [query] empty values are left out
 */
export function link(page, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${page}${text ? `?${text}` : ""}`;
}

/**
 * The present URL with some of its query changed.
 * @param {Record<string, string>} changes
 */
export const linkWith = (changes) => link(route().page, { ...Object.fromEntries(route().query), ...changes });

/**
 * Changes the query without a step in the browser's history.
 * @param {Record<string, string>} changes
 */
export function amend(changes) {
  history.replaceState(null, "", linkWith(changes));
  queueMicrotask(() => dispatchEvent(new Event("hashchange")));
}
