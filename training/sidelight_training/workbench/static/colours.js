// How the map is coloured. A colouring gives each row an index into its colours; later colours
// are drawn on top. It has either `names`, one for each colour, or a `range` of values.

import { call } from "./api.js";
import { calledPositive, state } from "./state.js";

// Okabe and Ito's colours, which stay distinct to colour-blind readers.
export const [BLUE, ORANGE, GREY] = ["#0072b2", "#d55e00", "#b9c2c9"];
export const DISTINCT = [
  BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b3f8c", "#7a6a00", "#222222",
  "#8c564b", "#1b9e9e", "#777777",
];
const STEPS = 16;

// From pale yellow through green to dark blue, for a share from 0 to 1.
export const ramp = (share) =>
  `oklch(${0.87 - 0.52 * share} ${0.15 - 0.03 * share} ${100 + 175 * share})`;

const eachRow = (index) => Uint8Array.from({ length: state.table.rows }, (_, row) => index(row));

function byLabel() {
  const { labels, classes } = state.table;
  if (!labels) return { index: eachRow(() => 0), colours: [BLUE], names: ["All rows"] };
  return { index: labels, colours: [BLUE, ORANGE], names: classes };
}

function byOutcome() {
  const index = eachRow((row) => {
    const called = calledPositive(state.run, row, state.bias);
    if (called == null) return 0;
    return called === Boolean(state.table.labels[row]) ? 1 : called ? 2 : 3;
  });
  const names = ["Not scored", `Right in run ${state.run.number}`, "False alarm", "Missed"];
  return { index, colours: ["#e3e7ea", GREY, "#5b3f8c", ORANGE], names };
}

function byMisses() {
  const { wrong, runs } = state.misses;
  const index = eachRow((row) => {
    if (wrong[row] == null) return 0;
    return wrong[row] === 0 ? 1 : wrong[row] === runs ? 4 : wrong[row] * 2 > runs ? 3 : 2;
  });
  const names = ["Not scored by all", "Right in all", "Wrong in some", "In most", "In all"];
  return { index, colours: ["#e3e7ea", GREY, "#56b4e9", "#e69f00", "#a4161a"], names };
}

async function byColumn(name) {
  const { values, categories, range } = await call("column", { name, view: state.view });
  if (categories) {
    const index = eachRow((row) => (values[row] == null ? 0 : 1 + values[row]));
    const colour = (_, at) => (range ? ramp(at / (categories.length - 1 || 1)) : DISTINCT[at]);
    return { index, colours: [GREY, ...categories.map(colour)], names: ["Missing", ...categories] };
  }
  const [low, high] = range;
  const step = (value) => Math.floor(((value - low) / (high - low || 1)) * STEPS);
  const index = eachRow((row) =>
    values[row] == null ? 0 : 1 + Math.min(Math.max(step(values[row]), 0), STEPS - 1),
  );
  const steps = Array.from({ length: STEPS }, (_, at) => ramp(at / (STEPS - 1)));
  return { index, colours: [GREY, ...steps], range };
}

export function colourChoices() {
  const columns = [...state.table.features, ...state.table.left_out.filter((c) => c.colours)];
  return [
    ["label", state.table.labels ? "Label" : "One colour"],
    ...(state.run ? [["outcome", "Right and wrong"]] : []),
    ...(state.misses ? [["misses", "Wrong across runs"]] : []),
    ...columns.map(({ name }) => [`column:${name}`, name]),
  ];
}

export function colouring(choice) {
  if (choice.startsWith("column:")) return byColumn(choice.slice("column:".length));
  return { label: byLabel, outcome: byOutcome, misses: byMisses }[choice]();
}
