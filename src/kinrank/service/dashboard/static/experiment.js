// A running experiment: its verdicts in words, and its variants in a table.
import { COLOURS } from "./charts.js";
import { $, element, fill, say, tableParts } from "./dom.js";
import { amount, change, count, duration, interval, percent, policyName } from "./format.js";

const TONES = { "better": "good", "worse": "bad", "cannot tell": "undecided" };
// The prefix of each measure's columns, and what it measures.
const CLICKS = { prefix: "", words: "click rate" };
const REVENUE = { prefix: "revenue_", words: "revenue per list" };

const result = (row, { prefix }) =>
  ["verdict", "lift", "low", "high"].map((column) => row[prefix + column]);

// A tone, a headline, and the figures behind it.
function verdictOf(row, control, measure, window) {
  const [verdict, lift, low, high] = result(row, measure);
  const [ours, theirs] = [`“${row.variant}”`, `“${control.variant}”`];
  const idle = [row, control].find((variant) => !variant.rankings);
  if (idle) {
    const cause = idle.share
      ? `A list counts once its feedback window has ended, ${duration(window)} after it was made.`
      : `“${idle.variant}” has no share of the users.`;
    return ["undecided", `There is no result for ${ours} yet.`, cause];
  }
  const headline = verdict === "cannot tell"
    ? `The data cannot tell yet whether ${ours} or ${theirs} has the higher ${measure.words}.`
    : `${ours} is ${verdict} than ${theirs} in ${measure.words}.`;
  const estimate = lift === null ? "" : `The measured lift is ${change(lift)}. `;
  const range = low === null && high === null
    ? "There are too few data for an interval."
    : `With 95% confidence, the true lift is ${interval(low, high)}.`;
  return [TONES[verdict], headline, estimate + range];
}

function drawVerdicts([control, ...others], measures, window) {
  const verdicts = others.flatMap((row) =>
    (row.rankings && control.rankings ? measures : [CLICKS])
      .map((measure) => verdictOf(row, control, measure, window)));
  fill("verdicts", verdicts, () => verdicts.map(([tone, headline, figures]) =>
    element("p", { className: `banner ${tone}` }, element("strong", {}, headline), ` ${figures}`)));
}

function nameOf(row, place) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = COLOURS[place - 1];
  const details = [policyName(row.policy), percent(row.share), ...(place ? [] : ["control"])];
  return element("span", {},
    place ? swatch : "", row.variant, element("small", {}, details.join(", ")));
}

function drawVariants(variants, hasRevenue) {
  const headings = ["Variant", "Users", "Lists", "Click rate", "Lift"];
  if (hasRevenue) headings.push("Revenue per list", "Revenue lift");
  const rows = variants.map(({ history, ...row }) => row);
  fill("variants", rows, () => tableParts(headings, rows.map((row, place) => [
    nameOf(row, place),
    count(row.users),
    count(row.rankings),
    percent(row.click_rate),
    change(row.lift),
    ...(hasRevenue ? [amount(row.revenue), change(row.revenue_lift)] : []),
  ])));
}

function describePeriod({ started, variants }) {
  const since = new Date(1000 * started).toLocaleString();
  const now = variants.map((row) => `“${row.variant}” ${percent(row.share_now)}`).join(", ");
  return variants.every((row) => row.share === row.share_now)
    ? `These shares have held since ${since}. The interval holds however often you look, so you ` +
      "may act on the first verdict."
    : `These results are from the last comparison, which began ${since}. The shares are now: ${now}.`;
}

export function drawExperiment({ experiment, options }) {
  $("experiment").hidden = !experiment;
  if (!experiment) return;
  const { variants, warnings } = experiment;
  const hasRevenue = "revenue" in variants[0];
  drawVerdicts(variants, hasRevenue ? [CLICKS, REVENUE] : [CLICKS], options.feedback_window);
  fill("warnings", warnings, () =>
    warnings.map((warning) => element("p", { className: "banner" }, warning)));
  drawVariants(variants, hasRevenue);
  say("period", describePeriod(experiment));
}
