// Runs side by side, and the consensus of those that are ticked.

import { call } from "./api.js";
import { runColour, showRoc } from "./charts.js";
import { button, byId, count, fixed, html, percent } from "./dom.js";
import { calledPositive, changeView, emit, on, rowsWhere, select, state } from "./state.js";

const details = new Map();
const unticked = new Set();
let focus = null;
let byAuroc = false;

function detailsOf({ number }) {
  if (!details.has(number)) details.set(number, call(`runs/${number}`));
  return details.get(number);
}

function line(run) {
  const { number, figures } = run;
  const tick = html("input", {
    type: "checkbox",
    checked: !unticked.has(number),
    "aria-label": `Compare run ${number}`,
    onchange: () => {
      if (!unticked.delete(number)) unticked.add(number);
      compare();
    },
  });
  const dot = html("span", { class: "dot", style: { background: runColour(number) } });
  const title = button([dot, `${number}. ${run.title}`], () => setFocus(number), { class: "bare" });
  const cell = (main, aside) => html("td", {}, main, aside && html("small", {}, aside));
  const { auroc, auroc_spread, accuracy, sensitivity, specificity } = figures;
  return html(
    "tr",
    { class: number === focus ? "chosen" : null },
    cell(tick),
    cell(title, run.summary),
    cell(html("b", {}, fixed(auroc, 3)), auroc_spread != null && `± ${fixed(auroc_spread)}`),
    cell(percent(accuracy), `${percent((sensitivity + specificity) / 2)} bal.`),
    cell(percent(sensitivity)),
    cell(percent(specificity)),
  );
}

function showTable() {
  const runs = state.work.runs.toReversed();
  if (byAuroc) runs.sort((first, second) => second.figures.auroc - first.figures.auroc);
  byId("results").hidden = !runs.length;
  byId("no-runs").hidden = runs.length > 0 || !state.table.labels;
  byId("runs").replaceChildren(...runs.map(line));
  byId("by-auroc").parentElement.ariaSort = byAuroc ? "descending" : null;
}

// Guessing says nothing about a row, so the dummy has no vote.
function countMisses(runs) {
  const voters = runs.filter(({ classifier }) => classifier !== "dummy");
  if (voters.length < 2) return null;
  const wrong = state.table.labels.map((label, row) => {
    const calls = voters.map((run) => calledPositive(run, row));
    return calls.includes(null) ? null : calls.filter((called) => called !== Boolean(label)).length;
  });
  return { wrong, runs: voters.length };
}

const alwaysWrong = () => rowsWhere((row) => state.misses.wrong[row] === state.misses.runs);

async function compare() {
  const work = state.work;
  const all = await Promise.all(work.runs.map(detailsOf));
  if (work !== state.work || !all.length) return;
  const runs = all.filter(({ number }) => !unticked.has(number));
  state.misses = countMisses(runs);
  byId("consensus-select").hidden = !state.misses;
  byId("consensus").textContent = state.misses
    ? `${count(alwaysWrong().length, "row")} wrong in all ${state.misses.runs} ticked runs.`
    : "Tick two runs to see the rows that all of them get wrong.";
  emit("misses");
  showRoc(runs, focus);
}

async function setFocus(number) {
  focus = number;
  showTable();
  const run = await detailsOf({ number });
  if (number !== focus) return;
  Object.assign(state, { run, bias: 0 });
  emit("run focus");
  compare();
}

export function start() {
  byId("by-auroc").onclick = () => {
    byAuroc = !byAuroc;
    showTable();
  };
  byId("runs-tick").onchange = ({ target }) => {
    unticked.clear();
    if (!target.checked) state.work.runs.forEach(({ number }) => unticked.add(number));
    showTable();
    compare();
  };
  byId("consensus-select").onclick = (event) => {
    changeView({ colour: "misses" }, "colour");
    select(alwaysWrong(), event);
  };
  on("ran", setFocus);
  on("work", () => {
    const newest = state.work.runs.at(-1);
    if (focus == null && newest) setFocus(newest.number);
    else showTable();
  });
  on("rows", compare);
}
