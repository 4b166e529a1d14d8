// A context as a person types it: pairs such as `device=phone, hour=21`, or a JSON object.
import { parseJson } from "./api.js";

const ADVICE = 'Write the context as in device=phone, hour=21, or as JSON: {"tags": ["tea"]}.';
const NOT_TEXT = /^(true|false|-?(0|[1-9]\d{0,14})(\.\d+)?)$/;

function readPair(pair) {
  const [, name, value] = pair.trim().match(/^([^=]+?)\s*=\s*(.*)$/);
  return [name, NOT_TEXT.test(value) ? JSON.parse(value) : value];
}

export function readContext(text) {
  try {
    if (text.trim().startsWith("{")) return parseJson(text);
    return Object.fromEntries(text.split(",").filter((pair) => pair.trim()).map(readPair));
  } catch {
    throw new Error(ADVICE);
  }
}

// As pairs, unless they would read back as something else.
export function writeContext(context) {
  const isPlain = (part) => typeof part !== "object" && /^(?![\s{])[^,=\n\r]*(?<!\s)$/.test(part);
  const pairs = Object.entries(context);
  if (!pairs.flat().every(isPlain)) return JSON.stringify(context);
  return pairs.map((pair) => pair.join("=")).join(", ");
}
