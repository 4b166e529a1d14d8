// Text from the shelf reaches the page only through textContent, and never reaches a chart.
const $ = (id) => document.getElementById(id);
const REFRESH_MS = 2000;
let key = sessionStorage.getItem("key");
let options = {};
let shown = null; // the list in the panel

// The words for each part of an explanation, when it raises a score and when it lowers one.
const REASONS = {
  "popularity": ["More popular", "Less popular"],
  "this context": ["Suits this context", "Weaker in this context"],
  "like what they clicked": ["Like what they clicked", "Unlike what they clicked"],
  "seen before": ["Seen before", "Seen before"],
  "exploration": ["Being tried out", "Held back by chance"],
};
const LEAST_REASON = 0.005; // a smaller part would read as 0.00

function element(tag, text, ...children) {
  const node = document.createElement(tag);
  node.textContent = text;
  node.append(...children);
  return node;
}

// Ids may be integers too long for a JavaScript number, and as text they are the same ids.
const exactly = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;

async function call(path, body) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const request = body ? { method: "POST", body: JSON.stringify(body), headers } : { headers };
  const response = await fetch(`v1/shelves${path}`, request);
  const answer = JSON.parse(await response.text(), exactly);
  $("login").hidden = ![401, 403].includes(response.status);
  if (!$("login").hidden) throw new Error(key ? "That is not the administration key." : "");
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

// The panel's problems have a place of their own, which the next refresh does not clear.
async function reporting(work, place = "problem") {
  let problem = "";
  try {
    await work();
  } catch (error) {
    problem = error.message;
  }
  $(place).textContent = problem;
  $(place).hidden = !problem;
}

function chart(id, trace, xaxis) {
  const layout = {
    margin: { l: 44, r: 8, t: 8, b: 36 },
    xaxis: { fixedrange: true, ...xaxis },
    yaxis: { fixedrange: true, rangemode: "tozero", tickformat: ".3~%" },
  };
  const style = { marker: { color: "#2369b3", size: 4 } };
  Plotly.react(id, [{ ...trace, ...style }], layout, { displayModeBar: false, responsive: true });
}

function draw({ stats, timeline, positions, clusters, favourites }) {
  const rate = stats.click_rate === null ? "–" : `${(100 * stats.click_rate).toFixed(1)}%`;
  const totals = { Rankings: stats.rankings, Clicks: stats.clicks, "Lists clicked": rate,
    Users: stats.users, ...(clusters && { Clusters: stats.clusters }), Items: stats.items };
  $("totals").replaceChildren(...Object.entries(totals).map(([name, value]) =>
    element("div", "", element("dt", name), element("dd", value.toLocaleString()))));
  chart("timeline", {
    mode: "lines+markers",
    x: timeline.map(([time]) => new Date(1000 * time)),
    y: timeline.map(([, rate]) => rate),
    customdata: timeline.map(([, , lists]) => lists),
    hovertemplate: "%{y:.1%} of %{customdata:,} lists<extra></extra>",
  }, { type: "date" });
  chart("positions", { type: "bar", x: positions.map((_, slot) => slot + 1), y: positions }, { type: "category" });
  if (clusters) drawClusters(clusters, stats.users);
  else drawFavourites(favourites);
}

const titles = (favourites) => element("ol", "", ...favourites.map((title) => element("li", title)));

function drawClusters(clusters, users) {
  $("groups").textContent = "Largest clusters, and their favourite items";
  $("clusters").replaceChildren(...clusters.map(({ size, favourites }) => {
    const share = Object.assign(element("meter", ""), { value: size / users });
    const heading = element("h3", `${size.toLocaleString()} ${size === 1 ? "user" : "users"}`);
    return element("div", "", heading, share, titles(favourites));
  }));
  if (!clusters.length) $("clusters").append(element("p", "No user has given feedback yet."));
}

function drawFavourites(groups) {
  $("groups").textContent = groups.length > 1 ? "Favourite items, by context" : "Favourite items";
  $("clusters").replaceChildren(...groups.map(({ context, favourites }) => {
    const heading = context ? Object.entries(context)[0].join("=") : "All new users";
    return element("div", "", element("h3", heading), titles(favourites));
  }));
}

// Pairs such as `device=phone, hour=21`, or a JSON object.
function parseContext(text) {
  if (text.trim().startsWith("{")) return JSON.parse(text);
  return Object.fromEntries(text.split(",").filter((pair) => pair.trim()).map((pair) => {
    const [, name, value] = pair.trim().match(/^([^=]+?)\s*=\s*(.*)$/) ?? [];
    if (!name) throw new Error("Write the context as in device=phone, hour=21.");
    return [name, /^(true|false|-?(0|[1-9]\d{0,14})(\.\d+)?)$/.test(value) ? JSON.parse(value) : value];
  }));
}

// The parts that matter, the largest first. Null stands for infinity.
function reasons(parts, meanPopularity) {
  const sizes = Object.entries(parts)
    .map(([name, size]) => [name, (size ?? Infinity) - (name === "popularity" ? meanPopularity : 0)])
    .filter(([, size]) => Math.abs(size) >= LEAST_REASON)
    .sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const chips = sizes.map(([name, size]) => {
    const words = REASONS[name]?.[Number(size < 0)] ?? name;
    const amount = Number.isFinite(size) ? Math.abs(size).toFixed(2) : "∞";
    const chip = element("span", `${size < 0 ? "▼" : "▲"} ${words} ${amount}`);
    return Object.assign(chip, { className: size < 0 ? "lowered" : "raised" });
  });
  return Object.assign(element("div", "", ...chips), { className: "reasons" });
}

async function refresh() {
  const names = await call("");
  const menu = $("shelf");
  if (String(names) !== String([...menu.options].map((option) => option.value))) {
    const chosen = menu.value || "default";
    menu.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
  }
  document.querySelector("main").hidden = !names.length;
  if (!names.length) throw new Error("There is no shelf yet. Start with --items, or PUT one through the API.");
  const overview = await call(`/${menu.value}/overview`);
  options = overview.options;
  $("demo").hidden = !options.demo;
  $("policy").textContent = options.policy?.type ?? "";
  draw(overview);
}

async function showList() {
  const shelf = $("shelf").value;
  const k = Math.min(5, options.weights?.length ?? 5);
  const context = parseContext($("context").value);
  const ranking = await call(`/${shelf}/rank`, { user: $("user").value, k, context, explain: true });
  const explanations = Object.values(ranking.explanations);
  const meanPopularity = explanations.reduce((sum, parts) => sum + parts.popularity, 0) / explanations.length;
  const items = await Promise.all(ranking.items.map((id) => call(`/${shelf}/items/${encodeURIComponent(id)}`)));
  shown = { shelf, id: ranking.ranking_id };
  $("list").replaceChildren(...items.map(({ id, title }) => {
    const button = element("button", title || id);
    button.onclick = () => answer(id);
    return element("li", "", button, reasons(ranking.explanations[id], meanPopularity));
  }));
  $("list").dataset.ranking = shown.id;
  $("none").hidden = $("legend").hidden = false;
}

const answer = (clicked) => reporting(async () => {
  await call(`/${shown.shelf}/feedback`, { ranking_id: shown.id, clicked });
  await showList();
  await refresh();
}, "mistake");

$("none").onclick = () => answer(null);
$("visit").onsubmit = (event) => {
  event.preventDefault();
  reporting(showList, "mistake");
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  key = $("key").value.trim();
  sessionStorage.setItem("key", key);
  reporting(refresh);
};
$("shelf").onchange = () => {
  $("list").replaceChildren();
  $("none").hidden = $("legend").hidden = true;
  reporting(refresh);
};

await reporting(refresh);
setInterval(() => document.hidden || !$("login").hidden || reporting(refresh), REFRESH_MS);
