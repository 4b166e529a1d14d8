// The panel in which a person is shown lists as a user, and clicks them.
import { call } from "./api.js";
import { $, element, say } from "./dom.js";
import { duration, policyName } from "./format.js";
import { reasons } from "./reasons.js";
import { offerVariants, readVisit, recallVisit, rememberVisit, typed } from "./visit-form.js";

const LENGTH = 5;

let shelf = null; // its path, and its latest overview
let shown = null; // the list on offer: its ranking's id, and what the form said when it was made
let isBusy = false;
let expiry = null;
let afterAction = () => {};

export function onAction(refresh) {
  afterAction = refresh;
}

// A list belongs to one shelf, and goes when that is left, deleted or replaced.
export function setShelf(path, overview) {
  if (overview?.id === shelf?.overview.id) {
    if (shelf) shelf.overview = overview;
  } else {
    shelf = overview ? { path, overview } : null;
    restart();
  }
  offerVariants(overview?.experiment);
}

function restart() {
  withdraw();
  complain("");
  recallVisit(shelf?.overview.experiment);
}

function withdraw() {
  shown = null;
  clearTimeout(expiry);
  $("list").replaceChildren();
  $("offer").hidden = true;
  say("about-list", "");
}

// The message stays until it is dismissed, or the person does something else in the panel.
function complain(text) {
  $("mistake-text").textContent = text;
  $("mistake").hidden = !text;
  if (text) $("mistake").scrollIntoView({ block: "nearest" });
}

// One thing is done at a time, so that no list is answered twice.
async function act(work) {
  if (isBusy || !shelf) return;
  const own = shelf;
  isBusy = true;
  $("panel").ariaBusy = "true";
  complain("");
  try {
    await work(own);
  } catch (error) {
    if (own === shelf) complain(error.message);
  }
  isBusy = false;
  $("panel").ariaBusy = "false";
  afterAction();
}

function describe(ranking, user, { experiment }) {
  const who = user === null ? "an anonymous visitor" : `“${user}”`;
  if (!ranking.items.length) return `No item is left to offer to ${who}.`;
  const policy = experiment?.variants.find((row) => row.variant === ranking.variant)?.policy;
  const variant = ranking.variant ? `, in the variant “${ranking.variant}”` : "";
  return `This list is for ${who}${variant}${policy ? ` (${policyName(policy)})` : ""}.`;
}

function drawList({ items, explanations }, titles) {
  const place = [...$("list").querySelectorAll("button")].indexOf(document.activeElement);
  const wasRenewing = document.activeElement === $("renew");
  const buttons = items.map((id) =>
    element("button", { onclick: answering(id) }, titles.get(String(id)) ?? String(id)));
  $("list").replaceChildren(...items.map((id, slot) =>
    element("li", {}, buttons[slot], explanations ? reasons(explanations, id) : "")));
  $("legend").hidden = !explanations;
  $("expired").hidden = true;
  $("offer").hidden = !items.length;
  // The button that had the focus is gone, and the keyboard must not fall back to the page's top.
  if (place >= 0 || wasRenewing) {
    (buttons[Math.max(place, 0)] ?? buttons.at(-1) ?? $("show")).focus({ preventScroll: true });
  }
}

async function showList(own) {
  const [form, visit, { options }] = [typed(), readVisit(), own.overview];
  rememberVisit();
  const k = Math.min(LENGTH, options.weights?.length ?? LENGTH);
  const ranking = await call(`${own.path}/rank`, { ...visit, k, explain: true });
  const id = ranking.ranking_id;
  const titles = await call(`${own.path}/titles?${new URLSearchParams({ ranking_id: id })}`);
  if (own !== shelf) return;
  shown = { id, form };
  drawList(ranking, new Map(Object.entries(titles)));
  $("list").dataset.ranking = id;
  say("about-list", describe(ranking, visit.user, own.overview));
  markIfOutdated();
  clearTimeout(expiry);
  expiry = setTimeout(() => { $("expired").hidden = false; }, 1000 * options.feedback_window);
}

const isOutdated = () => shown !== null && shown.form !== typed();

const markIfOutdated = () => $("offer").classList.toggle("outdated", isOutdated());

async function sendFeedback(own, clicked) {
  const { status } = await call(`${own.path}/feedback`, { ranking_id: shown.id, clicked });
  const window = duration(own.overview.options.feedback_window);
  const cause = {
    late: `the list's feedback window of ${window} had ended`,
    unknown: "the shelf no longer knows that list",
  }[status];
  if (cause && clicked !== null) complain(`Your click was not counted, because ${cause}.`);
}

// The second click of a double click would land on the next list.
const answering = (clicked) => (event) => event.detail > 1 || act(async (own) => {
  // A list that was made for another user or context is replaced, and gets no click.
  if (!isOutdated()) await sendFeedback(own, clicked);
  try {
    if (own === shelf) await showList(own);
  } catch (error) {
    if (own === shelf) withdraw();
    throw error;
  }
});

$("none").onclick = answering(null);
$("renew").onclick = () => act(showList);
$("dismiss").onclick = () => {
  complain("");
  $("show").focus();
};
// So would a key that is held down.
$("offer").onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
};
$("visit").onsubmit = (event) => {
  event.preventDefault();
  act(showList);
};
$("visit").oninput = () => {
  rememberVisit();
  markIfOutdated();
};
// The list follows once the form is left. Half of an id could be that of a real user.
$("visit").addEventListener("focusout", (event) => {
  const isLeft = document.hasFocus() && !$("visit").contains(event.relatedTarget);
  if (isLeft && isOutdated() && $("mistake").hidden) act(showList);
});
