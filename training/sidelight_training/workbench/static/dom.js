// Elements are built from nodes, never from markup, so a table's text stays text.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (text, onclick, attributes = {}) =>
  html("button", { type: "button", class: "small", onclick, ...attributes }, text);

// `choices` is a list of [value, text]. The first is taken if `value` is not among them.
export function setOptions(select, choices, value = select.value) {
  select.replaceChildren(...choices.map(([key, text]) => html("option", { value: key }, text)));
  if (choices.some(([key]) => key === value)) select.value = value;
}

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const fixed = (number, digits = 2) => (number == null ? "–" : number.toFixed(digits));
export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const brief = (number) =>
  Math.abs(number) >= 1e7
    ? number.toExponential(0)
    : number.toLocaleString("en", { maximumSignificantDigits: 3 });
