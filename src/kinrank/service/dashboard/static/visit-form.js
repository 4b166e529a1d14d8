// The form that says who the panel's user is, with contexts and variants to try.
import { recall, remember } from "./address.js";
import { readContext, writeContext } from "./context.js";
import { $, element, fill } from "./dom.js";

const FIELDS = ["user", "context", "candidates"];
const USUAL_USER = "dashboard visitor";

// What is typed in it now, as one text that can be compared.
export const typed = () => JSON.stringify(FIELDS.map((id) => $(id).value));

// The fields of a request for a ranking.
export function readVisit() {
  const ids = $("candidates").value.split(",").map((id) => id.trim()).filter(Boolean);
  const candidates = ids.length && !$("given").hidden ? ids : null;
  return { user: $("user").value || null, context: readContext($("context").value), candidates };
}

export function rememberVisit() {
  const [user, context, candidates] = FIELDS.map((id) => $(id).value);
  remember({ user, context: context || null, candidates: candidates || null });
}

// In an experiment, a person most likely wants to see what is being tried.
export function recallVisit(experiment) {
  for (const id of FIELDS) $(id).value = recall(id) ?? "";
  const tried = experiment?.variants.slice(1).find((row) => row.visitor);
  $("user").value = recall("user") ?? tried?.visitor ?? USUAL_USER;
}

// Buttons that each change a field, and then ask for a list.
function offer(id, label, choices, choose) {
  const button = ([text, value]) => element("button", { onclick: () => choose(value) }, text);
  fill(id, choices, () =>
    choices.length ? [element("span", { className: "note" }, label), ...choices.map(button)] : []);
}

export function offerVariants(experiment) {
  const variants = experiment?.variants ?? [];
  const choices = variants.filter((row) => row.visitor).map((row) => [row.variant, row.visitor]);
  offer("visitors", "Be a user in", choices, (visitor) => { $("user").value = visitor; });
  $("given").hidden = !variants.some((row) => row.policy === "given");
}

function addToContext(context) {
  try {
    $("context").value = writeContext({ ...readContext($("context").value), ...context });
  } catch {
    $("context").value = writeContext(context);
  }
}

export function offerContexts(groups) {
  const contexts = groups.map((group) => group.context).filter(Boolean);
  offer("contexts", "Try", contexts.map((own) => [writeContext(own), own]), addToContext);
}
