// Feature scoring: sorted bars, each shaded by its feature's histogram.

import { BLUE, ORANGE } from "./colours.js";
import { brief, byId, html, setOptions, svg } from "./dom.js";
import * as shared from "./state.js";
import { Task } from "./task.js";

const { state } = shared;
const task = new Task(byId("scores-task"));
let result = null;

// Dark where many of the compared rows lie, from the feature's low end to its high one.
function shading({ chosen }) {
  const [most, width] = [Math.max(...chosen, 1), 100 / chosen.length];
  const stops = chosen.map((rows, bin) => {
    const colour = `oklch(${0.88 - (0.45 * rows) / most} 0.06 240)`;
    return `${colour} ${bin * width}% ${(bin + 1) * width}%`;
  });
  return `linear-gradient(to right, ${stops.join()})`;
}

function outline(counts, tallest, colour) {
  const total = counts.reduce((sum, rows) => sum + rows, 0) || 1;
  const steps = counts.map((rows, bin) => `V${1 - rows / total / tallest}H${bin + 1}`);
  return svg("path", { d: `M0 1${steps.join("")}V1`, fill: colour, stroke: colour });
}

function histogram({ chosen, rest, low, high }) {
  const peak = (counts) => Math.max(...counts) / (counts.reduce((sum, n) => sum + n, 0) || 1);
  const tallest = Math.max(peak(chosen), peak(rest)) || 1;
  return svg(
    "svg",
    { viewBox: `0 0 ${chosen.length} 1`, preserveAspectRatio: "none", class: "histogram" },
    svg("title", {}, `From ${brief(low)} to ${brief(high)}`),
    outline(rest, tallest, BLUE),
    outline(chosen, tallest, ORANGE),
  );
}

function ranks(at) {
  const titles = new Map(state.table.scores);
  const each = Object.entries(result.ranks).map(([key, of]) => [titles.get(key), of[at]]);
  const places = each.map(([, rank]) => Math.round(rank));
  const [best, worst] = [Math.min(...places), Math.max(...places)];
  const title = each.map(([method, rank]) => `${method}: rank ${rank}`).join("\n");
  return html("span", { title }, best === worst ? `#${best}` : `#${best}–${worst}`);
}

const ranked = () =>
  state.table.features
    .map(({ name }, at) => ({ name, at, score: result.values[at] }))
    .sort((first, second) => second.score - first.score);

function show() {
  const features = result ? ranked() : [];
  const line = ({ name, at, score }) => {
    const width = `${(100 * score) / (features[0].score || 1)}%`;
    const bar = html("span", { style: { width, background: shading(result.histograms[at]) } });
    const used = shared.inUse(name);
    const onchange = () => shared.toggleFeature(name);
    return html(
      "label",
      { class: used ? null : "unused" },
      html("input", { type: "checkbox", checked: used, value: name, onchange }),
      html("span", { class: "name", title: name }, name),
      html("span", { class: "bar" }, bar),
      html("small", {}, result.ranks ? ranks(at) : brief(Number(score.toFixed(3)))),
      histogram(result.histograms[at]),
    );
  };
  byId("scores").replaceChildren(...features.map(line));
  byId("keep-best").disabled = !result;
}

async function score() {
  const selection = shared.selectedRows();
  const { labels, classes } = state.table;
  const rows = selection.length ? selection : shared.rowsWhere((row) => labels?.[row]);
  const sides = selection.length || !labels ? ["the rest", "selection"] : classes;
  [byId("side-rest").textContent, byId("side-chosen").textContent] = sides;
  const answer = rows.length
    ? await task.run("scores", { view: state.view, rows })
    : task.cancel("Select some rows to see which features set them apart.");
  if (task.isBusy) return;
  result = answer;
  byId("scores-note").textContent = result?.note ?? "";
  state.scores = new Map(result ? ranked().map(({ name, score }) => [name, score]) : []);
  show();
  shared.emit("scores");
}

export function start() {
  byId("chosen-dot").style.background = ORANGE;
  byId("rest-dot").style.background = BLUE;
  setOptions(byId("score"), state.table.scores, state.view.score);
  byId("score").onchange = ({ target }) => shared.changeView({ score: target.value }, "score");
  byId("best-count").value = Math.min(10, Math.ceil(state.table.features.length / 2));
  byId("keep-best").onclick = () => {
    const best = ranked().slice(0, byId("best-count").valueAsNumber);
    shared.useFeatures((name) => best.some((feature) => feature.name === name));
  };
  shared.on("selection score encoding", score);
  shared.on("features", () => {
    for (const box of byId("scores").querySelectorAll("input")) {
      box.checked = shared.inUse(box.value);
      box.parentElement.classList.toggle("unused", !box.checked);
    }
  });
}
