// Each variant's lift over time, as a line inside the band of its interval.
import { chart, COLOURS, dates, timeAxis } from "./charts.js";
import { $ } from "./dom.js";
import { change, interval } from "./format.js";

// The first intervals are so wide that they would flatten the rest, so the later ones set the axis.
function range(histories) {
  const later = histories.flatMap((points) => points.slice(Math.floor(points.length / 4)));
  const values = later.flatMap(([, ...lifts]) => lifts).filter((value) => value !== null);
  const [low, high] = [Math.min(-0.02, ...values), Math.max(0.02, ...values)];
  const margin = 0.15 * (high - low);
  return [Math.max(-1, low - margin), high + margin];
}

function traces(points, colour, [bottom, top]) {
  const x = dates(points.map(([time]) => time));
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const lows = points.map(([, , low]) => low ?? bottom);
  const highs = points.map(([, , , high]) => high ?? top);
  const line = {
    x,
    y: points.map(([, lift]) => lift),
    mode: "lines+markers",
    marker: { color: colour, size: 4 },
    text: points.map(([, lift, low, high]) => `${change(lift)} (${interval(low, high)})`),
    hoverinfo: "x+text",
  };
  // A band needs two points, so the latest interval is drawn as a bar too.
  const latest = {
    x: [x.at(-1), x.at(-1)],
    y: [lows.at(-1), highs.at(-1)],
    mode: "lines",
    line: { color: colour, width: 2 },
    hoverinfo: "skip",
  };
  const band = { ...edge, y: highs, fill: "tonexty", fillcolor: `${colour}2e` };
  return [{ ...edge, y: lows }, band, latest, line];
}

export function drawLift({ experiment }) {
  const others = experiment?.variants.slice(1) ?? [];
  const measured = others.filter((row) => row.history.some(([, lift]) => lift !== null));
  $("lift-figure").hidden = !measured.length;
  if (!measured.length) return chart("lift", []);
  const bounds = range(measured.map((row) => row.history));
  return chart(
    "lift",
    measured.flatMap((row) => traces(row.history, COLOURS[others.indexOf(row)], bounds)),
    timeAxis(measured[0].history.map(([time]) => time)),
    { range: bounds, zerolinecolor: "#1d2733" },
  );
}
