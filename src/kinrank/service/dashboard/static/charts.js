// Plotly reads markup in its labels, so the charts are given numbers only, and no text of a shelf.
import { $, element, hasChanged } from "./dom.js";

// One for each variant beside the control. The first is also the page's accent.
export const COLOURS = [
  "#1f62a8", "#cc6677", "#117733", "#aa4499", "#999933", "#44aa99", "#882255", "#332288", "#88ccee",
];

let library = null;

// It is large, so it is loaded only once there is something to draw.
function loadLibrary() {
  library ??= new Promise((resolve, reject) => {
    const onerror = () => {
      library = null;
      reject(new Error("The charts could not be loaded."));
    };
    document.head.append(element("script", { src: "static/plotly.js", onload: resolve, onerror }));
  });
  return library;
}

// Plotly would spread a single point over a few milliseconds.
export function timeAxis(seconds) {
  const [first, last] = [seconds[0], seconds.at(-1)];
  const margin = Math.max(0.02 * (last - first), first === last ? 60 : 1);
  return { type: "date", tickangle: 0, range: dates([first - margin, last + margin]) };
}

export const dates = (seconds) => seconds.map((time) => new Date(1000 * time));

// Plotly would show rates that are all zero on an axis from −100% to 100%.
export const rateAxis = (rates) => ({ range: [0, 1.08 * (Math.max(...rates) || 0.1)] });

// Without traces, the chart is hidden.
export async function chart(id, traces, xaxis, yaxis) {
  $(id).hidden = !traces.length;
  if (!traces.length) return;
  await loadLibrary();
  if (!$(id).clientWidth || !hasChanged(id, [traces, $(id).clientWidth])) return;
  const axis = { fixedrange: true, automargin: true, gridcolor: "#e8ecf0" };
  const layout = {
    margin: { l: 8, r: 8, t: 8, b: 8 },
    font: { family: "system-ui, sans-serif", color: "#55616f" },
    showlegend: false,
    xaxis: { ...axis, nticks: Math.round($(id).clientWidth / 100), ...xaxis },
    yaxis: { ...axis, tickformat: ".2~%", ...yaxis },
  };
  await Plotly.react(id, traces, layout, { displayModeBar: false, responsive: true });
}
