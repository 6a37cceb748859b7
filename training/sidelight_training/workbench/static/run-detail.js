// The run in focus: its confusion matrix, its recipe and its frozen model.

import { address } from "./api.js";
import { showLearning } from "./charts.js";
import { button, byId, fixed, html, percent } from "./dom.js";
import * as shared from "./state.js";
import { Task } from "./task.js";

const { state } = shared;
const task = new Task(byId("freeze-task"));

function showConfusion() {
  const { labels, classes } = state.table;
  const line = (truth) => {
    const cells = [true, false].map((called) =>
      shared.rowsWhere(
        (row) => labels[row] === truth && shared.calledPositive(state.run, row, state.bias) === called,
      ),
    );
    const total = cells[0].length + cells[1].length;
    const cell = (rows, at) => {
      const right = (at === 0) === (truth === 1);
      const text = [
        html("b", {}, rows.length.toLocaleString("en")),
        html("small", {}, percent(total ? rows.length / total : null)),
      ];
      const choose = (event) => {
        shared.changeView({ colour: "outcome" }, "colour");
        shared.select(rows, event);
      };
      const name = `${right ? "True" : "False"} ${at === 0 ? "positives" : "negatives"}`;
      const attributes = { class: right ? "right" : "wrong", title: `${name}: select these rows` };
      return html("td", {}, button(text, choose, attributes));
    };
    return html("tr", {}, html("th", { scope: "row" }, classes[truth]), cells.map(cell));
  };
  byId("confusion").replaceChildren(line(1), line(0));
  byId("bias-value").textContent = fixed(state.bias, 1);
}

function showFrozen() {
  const frozen = state.work.frozen.find(({ run }) => run === state.run?.number);
  byId("frozen").hidden = !frozen;
  if (!frozen) return;
  byId("frozen-summary").textContent = frozen.summary;
  byId("frozen-command").textContent = state.run.test_command;
  byId("frozen-report").href = address(`runs/${frozen.run}/report`);
}

function showRun() {
  const { number, title, notes, fit_command } = state.run;
  byId("run-title").textContent = `Run ${number}: ${title}`;
  byId("run-notes").replaceChildren(...notes.map((note) => html("li", {}, note)));
  byId("recipe").href = address(`runs/${number}/recipe`);
  byId("fit-command").textContent = fit_command;
  byId("bias").value = 0;
  showLearning(state.run);
}

export function start() {
  byId("bias").oninput = ({ target }) => {
    state.bias = target.valueAsNumber;
    shared.emit("run");
  };
  byId("run-restore").onclick = () => {
    const { features, scaling, distance, alpha, beta } = state.run.view;
    const view = { features, scaling, distance, alpha, beta };
    for (const name of ["scaling", "distance", "alpha", "beta"]) byId(name).value = view[name];
    shared.changeView(view, "features preparation encoding");
  };
  byId("freeze").onclick = async () => {
    const evidence = byId("evidence").value;
    const work = await task.run("freeze", { run: state.run.number, evidence });
    if (work) shared.setWork(work);
  };
  shared.on("focus", showRun);
  shared.on("run rows", () => state.run && showConfusion());
  shared.on("focus work", showFrozen);
}
