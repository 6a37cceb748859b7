// The observation map.

import { address, latestOnly } from "./api.js";
import { colourChoices, colouring } from "./colours.js";
import { brief, button, byId, count, fixed, html, setOptions } from "./dom.js";
import { Scatter } from "./scatter.js";
import { changeView, on, rowsWhere, select, state } from "./state.js";
import { Task } from "./task.js";

const task = new Task(byId("map-task"));
const scatter = new Scatter(byId("map-points"), byId("map-overlay"), {
  onSelect: select,
  onHover: describe,
});
let result = null;

function describe(row, event) {
  const tip = byId("map-tip");
  scatter.highlight(row);
  tip.hidden = row == null;
  if (row == null) return;
  const { lines, patients, patient_ids, labels, classes, thumbnails } = state.table;
  tip.replaceChildren(
    thumbnails ? html("img", { src: address(`thumbnails/${row}`), alt: "" }) : "",
    html("b", {}, `Line ${lines[row]}`),
    patient_ids ? ` · ${patient_ids[patients[row]]}` : "",
    labels ? html("div", {}, classes[labels[row]]) : "",
  );
  const [flipX, flipY] = [event.target.clientWidth / 2, event.target.clientHeight / 2];
  tip.style.left = `${event.offsetX}px`;
  tip.style.top = `${event.offsetY}px`;
  const away = (flip) => (flip ? "calc(-100% - 12px)" : "12px");
  tip.style.translate = `${away(event.offsetX > flipX)} ${away(event.offsetY > flipY)}`;
}

function place() {
  const pinning = byId("pin-far-rows").checked;
  scatter.setPoints(result?.x ?? [], result?.y ?? [], pinning);
  if (!pinning) return;
  byId("pin-far-rows").parentElement.hidden = !scatter.pinned.size;
  byId("far-rows").textContent = `Box ${count(scatter.pinned.size, "far row")} at the edge`;
}

async function project() {
  const answer = await task.run("projection", state.view);
  if (task.isBusy) return;
  result = answer;
  place();
  byId("map-note").textContent = result?.note ?? "";
  byId("trustworthiness").textContent = fixed(result?.trustworthiness);
  byId("distance-correlation").textContent = fixed(result?.distance_correlation);
}

function legend({ index, colours, names, range }) {
  if (!names) {
    const background = `linear-gradient(to right, ${colours.slice(1).join()})`;
    const scale = html("span", { class: "ramp", style: { background } });
    return [`≤ ${brief(range[0])}`, scale, `≥ ${brief(range[1])}`];
  }
  return names.flatMap((name, colour) => {
    const rows = rowsWhere((row) => index[row] === colour);
    const dot = html("span", { class: "dot", style: { background: colours[colour] } });
    const text = [dot, name, html("small", {}, rows.length.toLocaleString("en"))];
    const attributes = { class: "key", title: "Select these rows" };
    return rows.length ? [button(text, (event) => select(rows, event), attributes)] : [];
  });
}

const recolour = latestOnly(
  () => {
    setOptions(byId("colour"), colourChoices(), state.view.colour);
    return colouring(byId("colour").value);
  },
  (colours) => {
    scatter.paint(colours, state.selected);
    byId("map-legend").replaceChildren(...legend(colours));
  },
);

export function start() {
  setOptions(byId("projection"), state.table.projections, state.view.projection);
  byId("projection").onchange = ({ target }) => changeView({ projection: target.value }, "layout");
  byId("colour").onchange = ({ target }) => changeView({ colour: target.value }, "colour");
  byId("pin-far-rows").onchange = place;
  byId("map-fit").onclick = () => scatter.fit();
  on("layout features preparation encoding rows", project);
  on("colour encoding rows run misses", recolour);
  on("selection", () => scatter.paint());
  on("hover", (row) => scatter.highlight(row));
}
