// ROC, learning curves and relevances. Plotly is large, so it loads with the first chart.

import { BLUE, DISTINCT, GREY, ORANGE } from "./colours.js";
import { byId, html } from "./dom.js";

export const runColour = (number) => DISTINCT[(number - 1) % DISTINCT.length];

// Plotly reads a few HTML tags in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

let loading = null;

async function plot(id, traces, { x = {}, y = {}, ...layout }) {
  loading ??= new Promise((onload, onerror) =>
    document.head.append(html("script", { src: "plotly.js", onload, onerror })),
  );
  await loading;
  const axis = ({ title, ...rest }) => ({
    title: { text: title, standoff: 6, font: { size: 11 } },
    gridcolor: "#edf0f2",
    zeroline: false,
    fixedrange: true,
    automargin: true,
    ticks: "",
    ticklabelstandoff: 4,
    ...rest,
  });
  const font = { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#44535f" };
  const margin = { l: 40, r: 8, t: 8, b: 34 };
  await window.Plotly.react(
    byId(id),
    traces,
    { xaxis: axis(x), yaxis: axis(y), font, margin, showlegend: false, ...layout },
    { displayModeBar: false, responsive: true },
  );
}

export function showRoc(runs, focus) {
  const curve = ({ number, title, roc }) => ({
    ...roc,
    mode: "lines",
    name: `${number}. ${title}`,
    line: { color: runColour(number), width: number === focus ? 3 : 1.2 },
    opacity: number === focus ? 1 : 0.6,
    hovertemplate: "%{y:.0%} at %{x:.0%}",
    hoverlabel: { namelength: -1 },
  });
  const line = { color: GREY, dash: "dot", width: 1 };
  const chance = { x: [0, 1], y: [0, 1], mode: "lines", line, hoverinfo: "skip" };
  return plot("roc", [chance, ...runs.map(curve)], {
    x: { title: "1 − specificity", range: [-0.01, 1.01], dtick: 0.25 },
    y: { title: "Sensitivity", range: [-0.01, 1.02], dtick: 0.25 },
  });
}

function showCurves({ training, validation }) {
  const name = byId("curve").value;
  const trace = (curves, title, color) => ({ y: curves[name], name: title, mode: "lines", line: { color } });
  return plot("learning", [trace(training, "Training", BLUE), trace(validation, "Validation", ORANGE)], {
    x: { title: "Iteration" },
    y: { hoverformat: ".3f" },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  });
}

function showRelevances({ features, matrix }) {
  const names = features.map(plain);
  const y = { type: "category", autorange: "reversed", dtick: 1 };
  if (byId("relevance-kind").value === "diagonal") {
    const x = matrix.map((line, at) => line[at]);
    const bars = { type: "bar", orientation: "h", x, y: names, marker: { color: BLUE } };
    return plot("relevances", [bars], { x: { tickformat: ".0%", nticks: 4 }, y });
  }
  const colorscale = [[0, BLUE], [0.5, "#ffffff"], [1, ORANGE]];
  const cells = { type: "heatmap", x: names, y: names, z: matrix, zmid: 0, colorscale };
  const x = { type: "category", showticklabels: false };
  return plot("relevances", [{ ...cells, colorbar: { thickness: 8, outlinewidth: 0 } }], { x, y });
}

export function showLearning({ learning, relevances }) {
  byId("learning-panel").hidden = !learning;
  byId("relevances").parentElement.hidden = !relevances;
  byId("curve").onchange = () => showCurves(learning);
  byId("relevance-kind").onchange = () => showRelevances(relevances);
  if (learning) showCurves(learning);
  if (relevances) showRelevances(relevances);
}
