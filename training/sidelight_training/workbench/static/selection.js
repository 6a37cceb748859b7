// The selection bar, named groups and exclusions.

import { call } from "./api.js";
import { button, byId, count, html } from "./dom.js";
import { on, rowsWhere, select, selectedRows, setWork, state } from "./state.js";

const patientsOf = (rows) => new Set(rows.map((row) => state.table.patients[row]));

function showSelection() {
  const rows = selectedRows();
  const { labels, patient_ids } = state.table;
  const facts = [];
  if (labels) facts.push(`${rows.filter((row) => labels[row]).length.toLocaleString("en")} positive`);
  if (patient_ids) facts.push(count(patientsOf(rows).size, "patient"));
  byId("selection-count").replaceChildren(
    rows.length ? html("b", {}, `${count(rows.length, "row")} selected`) : "Drag on the map to select",
    html("small", {}, rows.length ? facts.join(" · ") : "Shift adds, Alt removes"),
  );
  for (const control of byId("selection-actions").children) control.disabled = !rows.length;
}

function entry(name, rows, removal, { selectable }) {
  const size = html("small", {}, count(rows.length, "row"));
  const title = selectable
    ? button(name, (event) => select(rows, event), { class: "bare name", title: "Select these rows" })
    : html("span", { class: "name", title: name }, name);
  return html("li", {}, title, size, removal);
}

function showLists() {
  const { groups, exclusions } = state.work;
  const remove = (kind, name) => async () => setWork(await call(kind, { name }, "DELETE"));
  const groupEntry = ({ name, rows }) => {
    const attributes = { class: "bare", "aria-label": `Delete the group ${name}` };
    return entry(name, rows, button("×", remove("groups", name), attributes), { selectable: true });
  };
  const exclusionEntry = ({ name, rows }) =>
    entry(name, rows, button("Restore", remove("exclusions", name)), { selectable: false });
  byId("groups").replaceChildren(...groups.map(groupEntry));
  byId("no-groups").hidden = groups.length > 0;
  byId("exclusions").replaceChildren(...exclusions.map(exclusionEntry));
  byId("exclusions").parentElement.hidden = !exclusions.length;
}

// The dialog asks for a group's name or an exclusion's reason.
function nameSelection(kind) {
  const dialog = byId(`${kind}-dialog`);
  const form = dialog.querySelector("form");
  const problem = dialog.querySelector(".problem");
  byId(`${kind}-add`).onclick = () => {
    form.reset();
    problem.textContent = "";
    dialog.showModal();
  };
  dialog.querySelector("[type=button]").onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      setWork(await call(kind, { name: form.elements.text.value, rows: selectedRows() }));
      dialog.close();
    } catch (error) {
      problem.textContent = error.message;
    }
  };
}

export function start() {
  byId("select-none").onclick = () => select([]);
  byId("select-others").onclick = () => select(rowsWhere((row) => !state.selected[row]));
  byId("select-patients").hidden = new Set(state.table.patients).size === state.table.rows;
  byId("select-patients").onclick = () => {
    const patients = patientsOf(selectedRows());
    select(rowsWhere((row) => patients.has(state.table.patients[row])));
  };
  nameSelection("groups");
  nameSelection("exclusions");
  on("selection", showSelection);
  on("work", showLists);
}
