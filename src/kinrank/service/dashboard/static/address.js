// What the page's address remembers. It is in the fragment, which keeps users' ids out of the
// logs of proxies.
const remembered = () => new URLSearchParams(location.hash.slice(1));

export const recall = (name) => remembered().get(name);

// Null forgets a name.
export function remember(changes) {
  const values = remembered();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) values.delete(name);
    else values.set(name, value);
  }
  if (location.hash !== `#${values}`) history.replaceState(null, "", `#${values}`);
}
