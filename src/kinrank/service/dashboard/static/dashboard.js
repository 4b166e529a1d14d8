// Keeps the page up to date with the chosen shelf, and says so when it cannot.
import { recall, remember } from "./address.js";
import { call } from "./api.js";
import { $, fill, say } from "./dom.js";
import { adviseOnMissingShelf, adviseOnNoShelf, adviseOnShelf } from "./empty.js";
import { drawExperiment } from "./experiment.js";
import { policyName } from "./format.js";
import { clearHighlights, drawHighlights } from "./highlights.js";
import { drawLift } from "./lift-chart.js";
import { admit, askForKey, isAsking, onSignIn } from "./login.js";
import * as panel from "./panel.js";
import { drawPositions, drawTimeline, drawTotals } from "./traffic.js";
import { offerContexts } from "./visit-form.js";

const REFRESH_MS = 2000;
// The highlights cost a large shelf real work, so they rest for this many times as long as they took.
const REST = 20;
const OVERTAKEN = Symbol("a later refresh has begun");

let latest = 0; // the number of the last refresh that began
let timer = null;
let drawnAt = null;
let shelfId = null;
let highlightsDueAt = 0;

function drawChooser(names, chosen) {
  fill("shelf", names, () => names.map((name) => new Option(name)));
  if ($("shelf").value !== chosen) $("shelf").value = chosen;
  $("chooser").hidden = !names.length;
  document.title = chosen ? `${chosen} – kinrank` : "kinrank";
}

// Without an overview, no shelf is in view.
function drawShelf(path, overview) {
  panel.setShelf(path, overview);
  say("policy", policyName(overview?.options.policy));
  $("board").hidden = !overview?.stats.items && !overview?.stats.rankings;
  if (overview?.id !== shelfId) {
    [shelfId, highlightsDueAt] = [overview?.id, 0];
    clearHighlights();
    offerContexts([]);
  }
  drawnAt = overview ? new Date() : null;
  if (!overview) return;
  adviseOnShelf(path, overview.stats);
  $("demo").hidden = !overview.options.demo;
  for (const card of document.querySelectorAll(".traffic")) card.hidden = !overview.stats.rankings;
  drawTotals(overview.stats);
  drawExperiment(overview);
}

async function update(get) {
  const names = await get("");
  admit();
  const name = recall("shelf") ?? (names.includes("default") ? "default" : names[0]);
  drawChooser(names, name);
  if (!names.includes(name)) {
    drawShelf();
    return name ? adviseOnMissingShelf(name) : adviseOnNoShelf();
  }
  remember({ shelf: name });
  const overview = await get(`/${name}/overview`);
  drawShelf(`/${name}`, overview);
  const start = performance.now();
  if (overview.stats.rankings && start >= highlightsDueAt) {
    const highlights = await get(`/${name}/highlights`);
    highlightsDueAt = start + REST * (performance.now() - start);
    drawHighlights(highlights, overview.stats.users);
    offerContexts(highlights.groups);
  }
  await Promise.all([drawLift(overview), drawTimeline(overview), drawPositions(overview)]);
}

function report(error) {
  if (error.needsKey) {
    drawShelf();
    drawChooser([]);
    $("empty").hidden = true;
    say("problem", "");
    askForKey();
  } else {
    const age = drawnAt ? ` The figures below are from ${drawnAt.toLocaleTimeString()}.` : "";
    say("problem", `${error.message}${age}${isAsking() ? "" : " This page keeps trying."}`);
  }
}

// A slow answer to an earlier refresh must not draw over a later one, or over another shelf.
async function refresh() {
  const own = ++latest;
  clearTimeout(timer);
  async function get(path) {
    const answer = await call(path);
    if (own !== latest) throw OVERTAKEN;
    return answer;
  }
  const failure = await update(get).catch((error) => error);
  if (own !== latest) return;
  if (failure) report(failure);
  else say("problem", "");
  if (!isAsking()) timer = setTimeout(refreshIfWatched, REFRESH_MS);
}

function refreshIfWatched() {
  if (!document.hidden && !isAsking()) refresh();
}

function changeShelf() {
  drawShelf();
  refresh();
}

$("shelf").onchange = () => {
  remember({ shelf: $("shelf").value });
  changeShelf();
};
window.onhashchange = changeShelf;
document.onvisibilitychange = refreshIfWatched;
panel.onAction(refresh);
onSignIn(refresh);
refresh();
