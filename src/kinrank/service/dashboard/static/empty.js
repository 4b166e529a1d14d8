// What to do next, when there is nothing to show yet.
import { hasKey } from "./api.js";
import { $, say } from "./dom.js";

function curl(method, path, body) {
  const key = hasKey() ? ' -H "Authorization: Bearer $KINRANK_ADMIN_KEY"' : "";
  const url = new URL(`v1/shelves${path}`, location);
  return `curl -X ${method} ${url}${key}${body ? ` --json '${body}'` : ""}`;
}

function advise(heading, advice, command) {
  say("empty-heading", heading);
  say("empty-advice", advice);
  say("empty-command", command);
  $("empty").hidden = false;
}

export function adviseOnNoShelf() {
  advise(
    "There is no shelf yet",
    "Start the service with --items and your catalogue, or with --demo. Or make a shelf now:",
    curl("PUT", "/default", '{"policy": "FactorTS"}'),
  );
}

// The name comes from the page's address, which anyone can write, so the command escapes it.
export function adviseOnMissingShelf(name) {
  const escaped = name.replace(/[^\w.-]/g, "_");
  advise(
    `There is no shelf “${name}”`,
    "It may have been deleted. Choose another or, within 24 hours of its deletion, restore it:",
    curl("POST", `/${escaped}/restore`),
  );
}

export function adviseOnShelf(path, { items, rankings }) {
  if (!items) {
    const rows = '{"items": [{"id": "tea", "title": "Green tea"}]}';
    advise("This shelf has no items", "Send it your catalogue:", curl("PUT", `${path}/items`, rows));
  } else if (!rankings) {
    advise(
      "This shelf has had no traffic yet",
      "Press “Show a list” below to try it yourself, or have your application ask for a ranking:",
      curl("POST", `${path}/rank`, '{"user": "ann"}'),
    );
  } else {
    $("empty").hidden = true;
  }
}
