// The form that starts runs.

import { byId, html, setOptions } from "./dom.js";
import { emit, on, setWork, state } from "./state.js";
import { Task } from "./task.js";

const task = new Task(byId("run-task"));
const form = byId("run-form");
const field = (name) => form.elements[name];

function showParameters() {
  const { defaults } = state.table.classifiers.find((c) => c.name === field("classifier").value);
  const input = ([name, value]) => {
    const placeholder = field("grid_search").checked ? "searched" : value;
    const attributes = { type: "number", step: "any", min: 0, "data-name": name, placeholder };
    return html("label", {}, html("span", {}, name.replaceAll("_", " ")), html("input", attributes));
  };
  byId("parameters").replaceChildren(...Object.entries(defaults).map(input));
}

function showValidation() {
  for (const label of form.querySelectorAll("[data-for]")) {
    label.hidden = label.lastElementChild.disabled = label.dataset.for !== field("kind").value;
  }
}

function showGroups() {
  const groups = state.work.groups.map(({ name }) => [name, name]);
  setOptions(field("train_group"), [["", "All other patients"], ...groups]);
  setOptions(field("test_group"), groups);
  field("kind").querySelector("[value=groups]").disabled = !groups.length;
}

function typedParameters() {
  const typed = [...byId("parameters").querySelectorAll("input")].filter(({ value }) => value);
  return Object.fromEntries(typed.map((input) => [input.dataset.name, input.valueAsNumber]));
}

function settings() {
  const { kind, folds, repeats, train_group, test_group } = Object.fromEntries(new FormData(form));
  return {
    view: structuredClone(state.view),
    balancing: field("balancing").value,
    grid_search: field("grid_search").checked,
    all_rows: field("all_rows").checked,
    validation: { kind, folds, repeats, train_group, test_group },
  };
}

async function run(requests) {
  for (const [at, { title, ...request }] of requests.entries()) {
    const place = requests.length > 1 ? ` (${at + 1} of ${requests.length})` : "";
    const answer = await task.run("run", request, `${title}${place}: `);
    if (!answer) return;
    setWork(answer.work);
    emit("ran", answer.number);
  }
}

export function start() {
  const { classifiers, labels, sampled } = state.table;
  byId("no-label").hidden = Boolean(labels);
  form.hidden = !labels;
  field("all_rows").parentElement.hidden = !sampled;
  setOptions(field("classifier"), classifiers.map(({ name, title }) => [name, title]));
  field("classifier").onchange = showParameters;
  field("grid_search").onchange = showParameters;
  field("kind").onchange = showValidation;
  form.onsubmit = (event) => {
    event.preventDefault();
    const common = settings();
    const every = event.submitter.value === "all";
    const suits = ({ takes_weights }) => takes_weights || common.balancing !== "weights";
    const chosen = classifiers.filter((c) => (every ? suits(c) : c.name === field("classifier").value));
    const parameters = every ? {} : typedParameters();
    run(chosen.map(({ name, title }) => ({ ...common, classifier: name, title, parameters })));
  };
  on("work", showGroups);
  showParameters();
  showValidation();
}
