// Text from the shelf reaches the page only through textContent, and never reaches a chart.
const $ = (id) => document.getElementById(id);
const REFRESH_MS = 2000;
let key = sessionStorage.getItem("key");
let options = {};
let shown = null; // the list in the panel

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

async function reporting(work) {
  let problem = "";
  try {
    await work();
  } catch (error) {
    problem = error.message;
  }
  $("problem").textContent = problem;
  $("problem").hidden = !problem;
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

function draw({ stats, timeline, positions, clusters }) {
  const rate = stats.click_rate === null ? "–" : `${(100 * stats.click_rate).toFixed(1)}%`;
  const totals = { Rankings: stats.rankings, Clicks: stats.clicks, "Lists clicked": rate,
    Users: stats.users, Clusters: stats.clusters, Items: stats.items };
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
  $("clusters").replaceChildren(...clusters.map(({ size, favourites }) => {
    const share = Object.assign(element("meter", ""), { value: size / stats.users });
    const heading = element("h3", `${size.toLocaleString()} ${size === 1 ? "user" : "users"}`);
    return element("div", "", heading, share, element("ol", "", ...favourites.map((title) => element("li", title))));
  }));
  if (!clusters.length) $("clusters").append(element("p", "No user has given feedback yet."));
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
  const ranking = await call(`/${shelf}/rank`, { user: $("user").value, k });
  const items = await Promise.all(ranking.items.map((id) => call(`/${shelf}/items/${encodeURIComponent(id)}`)));
  shown = { shelf, id: ranking.ranking_id };
  $("list").replaceChildren(...items.map(({ id, title }) => {
    const button = element("button", title || id);
    button.onclick = () => answer(id);
    return element("li", "", button);
  }));
  $("list").dataset.ranking = shown.id;
  $("none").hidden = false;
}

const answer = (clicked) => reporting(async () => {
  await call(`/${shown.shelf}/feedback`, { ranking_id: shown.id, clicked });
  await showList();
  await refresh();
});

$("none").onclick = () => answer(null);
$("visit").onsubmit = (event) => {
  event.preventDefault();
  reporting(showList);
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  key = $("key").value.trim();
  sessionStorage.setItem("key", key);
  reporting(refresh);
};
$("shelf").onchange = () => {
  $("list").replaceChildren();
  $("none").hidden = true;
  reporting(refresh);
};

await reporting(refresh);
setInterval(() => document.hidden || !$("login").hidden || reporting(refresh), REFRESH_MS);
