// Why each item of a list is there, in words.
import { element } from "./dom.js";

// The words for each part of an explanation, when it raises a score and when it lowers one.
const WORDS = {
  "popularity": ["More popular", "Less popular"],
  "this context": ["Suits this context", "Weaker in this context"],
  "like what they clicked": ["Like what they clicked", "Unlike what they clicked"],
  "seen before": ["Seen before", "Seen before"],
  "exploration": ["Being tried out", "Held back by chance"],
};
const LEAST = 0.005; // a smaller part would read as 0.00

function chip([name, size]) {
  const words = WORDS[name]?.[Number(size < 0)] ?? name;
  const amount = Number.isFinite(size) ? Math.abs(size).toFixed(2) : "∞";
  const [className, arrow] = size < 0 ? ["bad", "▼"] : ["good", "▲"];
  return element("span", { className }, `${arrow} ${words} ${amount}`);
}

// The parts of an item's score that matter, the largest first. Null stands for infinity.
export function reasons(explanations, id) {
  const all = Object.values(explanations);
  const popularity = all.reduce((sum, parts) => sum + parts.popularity, 0) / all.length;
  const sizes = Object.entries(explanations[id])
    .map(([name, size]) => [name, (size ?? Infinity) - (name === "popularity" ? popularity : 0)])
    .filter(([, size]) => Math.abs(size) >= LEAST)
    .sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  return element("div", { className: "reasons" }, ...sizes.map(chip));
}
