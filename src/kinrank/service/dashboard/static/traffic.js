// The totals, and the click rate over time and by position.
import { chart, COLOURS, dates, rateAxis, timeAxis } from "./charts.js";
import { element, fill, say } from "./dom.js";
import { count, duration, percent } from "./format.js";

export function drawTotals(stats) {
  const totals = [
    ["Rankings", count(stats.rankings)],
    ["Still open", count(stats.open)],
    ["Clicks", count(stats.clicks)],
    ["Lists clicked", percent(stats.click_rate)],
    ["Users", count(stats.users)],
    ...(stats.clusters > 1 ? [["Clusters", count(stats.clusters)]] : []),
    ["Items", count(stats.items)],
  ];
  fill("totals", totals, () => totals.map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value))));
}

export function drawTimeline({ timeline, options }) {
  const rule = "A list counts here once its feedback window has ended, " +
    `${duration(options.feedback_window)} after it was made.`;
  say("timeline-note", timeline.length ? rule : `There is no point to draw yet. ${rule}`);
  if (!timeline.length) return chart("timeline", []);
  const [times, rates, lists] = [0, 1, 2].map((column) => timeline.map((point) => point[column]));
  const trace = {
    mode: "lines+markers",
    x: dates(times),
    y: rates,
    customdata: lists,
    cliponaxis: false,
    marker: { color: COLOURS[0], size: 5 },
    hovertemplate: "%{y:.1%} of %{customdata:,} lists<extra></extra>",
  };
  return chart("timeline", [trace], timeAxis(times), rateAxis(rates));
}

export function drawPositions({ positions, stats }) {
  const rule = "Open lists count here, with their clicks so far.";
  say("positions-note", stats.clicks ? rule : "Nothing has been clicked yet.");
  if (!stats.clicks) return chart("positions", []);
  const trace = {
    type: "bar",
    x: positions.map((_, slot) => slot + 1),
    y: positions,
    marker: { color: COLOURS[0] },
    hovertemplate: "%{y:.1%} in position %{x}<extra></extra>",
  };
  return chart("positions", [trace], { type: "category", nticks: 12 }, rateAxis(positions));
}
