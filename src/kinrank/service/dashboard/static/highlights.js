// The items with the most exposure and clicks, and the favourites of clusters or contexts.
import { writeContext } from "./context.js";
import { element, fill, note, say, tableParts } from "./dom.js";
import { count, counted, percent } from "./format.js";

const HEADINGS = ["Item", "Shown", "Share of exposure", "Clicks", "Click rate"];

function drawItems(id, items, ifNone) {
  const cells = ({ title, displays, share, clicks }) =>
    [title, count(displays), percent(share), count(clicks), percent(clicks / (displays || 1))];
  fill(id, items, () =>
    [items.length ? element("table", {}, ...tableParts(HEADINGS, items.map(cells))) : note(ifNone)]);
}

function group({ size, context, favourites }, users) {
  const list = element("ol", {}, ...favourites.map((title) => element("li", {}, title)));
  if (size === null) {
    const heading = context ? writeContext(context) : "All new users";
    return element("div", {}, element("h3", {}, heading), list);
  }
  const share = element("meter", { value: size / users, ariaLabel: "Share of the users" });
  return element("div", {}, element("h3", {}, counted(size, "user")), share, list);
}

function heading(groups) {
  if (groups[0]?.size) return "Largest clusters, and their favourite items";
  return groups.length > 1 ? "Favourite items, by context" : "Favourite items";
}

export function drawHighlights({ shown, clicked, groups }, users) {
  drawItems("most-shown", shown, "No list has been displayed yet.");
  drawItems("most-clicked", clicked, "Nothing has been clicked yet.");
  say("groups-heading", heading(groups));
  fill("groups", groups, () => groups.length
    ? groups.map((own) => group(own, Math.max(users, 1)))
    : [note("No user has given feedback yet.")]);
}

export function clearHighlights() {
  for (const id of ["most-shown", "most-clicked", "groups"]) fill(id, null, () => []);
}
