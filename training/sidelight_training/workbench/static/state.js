// What all the views share: one selection of rows, one of features, and the saved work.

import { call } from "./api.js";

export const state = {
  table: null, // what never changes: rows, columns, catalogues
  work: null, // groups, exclusions and runs, as the server keeps them
  view: null, // the features in use, how they are prepared, and what is shown
  included: null, // 1 for each row that is not excluded
  selected: null, // 1 for each selected row
  scores: new Map(), // feature -> its latest score
  run: null, // the run in focus, with a margin for each row
  bias: 0, // the margin above which that run calls a row positive
  misses: null, // for each row, how many of the compared runs get it wrong
};

const listeners = [];

export const on = (events, listener) => listeners.push([events.split(" "), listener]);

// A listener is called once, however many of its events fire together.
export function emit(events, source) {
  const fired = events.split(" ");
  for (const [wanted, listener] of listeners) {
    if (wanted.some((event) => fired.includes(event))) listener(source);
  }
}

export function rowsWhere(test) {
  const rows = [];
  for (let row = 0; row < state.table.rows; row++) {
    if (state.included[row] && test(row)) rows.push(row);
  }
  return rows;
}

export const selectedRows = () => rowsWhere((row) => state.selected[row]);

// Shift adds to the selection, and Alt takes away from it.
export function select(rows, { shiftKey, altKey, source } = {}) {
  if (!shiftKey && !altKey) state.selected.fill(0);
  for (const row of rows) state.selected[row] = altKey ? 0 : state.included[row];
  emit("selection", source);
}

let saving = Promise.resolve();

export function changeView(changes, events) {
  Object.assign(state.view, changes);
  saving = saving.catch(() => {}).then(() => call("view", state.view, "PUT"));
  emit(events);
}

export function useFeatures(test) {
  const features = state.table.features.map(({ name }) => name).filter(test);
  changeView({ features }, "features");
}

export const inUse = (name) => state.view.features.includes(name);
export const toggleFeature = (name) => useFeatures((other) => inUse(other) !== (other === name));

export function setWork(work) {
  const before = state.included?.join("");
  state.work = work;
  state.included = new Uint8Array(state.table.rows).fill(1);
  for (const row of work.exclusions.flatMap(({ rows }) => rows)) {
    state.included[row] = state.selected[row] = 0;
  }
  emit(before === state.included.join("") ? "work" : "work rows selection");
}

// true or false for a row that the run scored, and null for any other.
export const calledPositive = (run, row, bias = 0) =>
  run.margins[row] == null ? null : run.margins[row] > bias;
