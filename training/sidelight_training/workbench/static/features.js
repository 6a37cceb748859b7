// The feature selector, and how the features are prepared.

import { byId, html } from "./dom.js";
import { changeView, inUse, on, state, toggleFeature, useFeatures } from "./state.js";

const matches = (name) => name.toLowerCase().includes(byId("feature-filter").value.toLowerCase());

function entry({ name, meaning, note }) {
  const box = html("input", { type: "checkbox", value: name, onchange: () => toggleFeature(name) });
  const text = [html("span", { class: "name" }, name), note && html("small", {}, note)];
  return html("li", {}, html("label", { title: meaning || name }, box, text));
}

function show() {
  for (const box of byId("features").querySelectorAll("input")) {
    box.checked = inUse(box.value);
    box.closest("li").hidden = !matches(box.value);
  }
  byId("feature-count").textContent =
    `${state.view.features.length} of ${state.table.features.length}`;
}

function bind(name, event, read = (control) => control.value) {
  const control = byId(name);
  control.value = state.view[name];
  control.onchange = () => control.reportValidity() && changeView({ [name]: read(control) }, event);
}

export function start() {
  const { features, left_out, stage, labels } = state.table;
  byId("features").replaceChildren(...features.map(entry));
  byId("left-out").replaceChildren(
    ...left_out.map(({ name, reason }) => html("li", {}, html("b", {}, name), `: ${reason}`)),
  );
  byId("left-out").parentElement.hidden = !left_out.length;
  byId("feature-filter").oninput = show;
  byId("features-all").onclick = () => useFeatures((name) => inUse(name) || matches(name));
  byId("features-none").onclick = () => useFeatures((name) => inUse(name) && !matches(name));
  byId("stage-encoding").hidden = !stage;
  byId("distance").querySelector("[value=learned]").disabled = !labels;
  bind("scaling", "preparation");
  bind("distance", "preparation");
  bind("alpha", "encoding", (control) => control.valueAsNumber);
  bind("beta", "encoding", (control) => control.valueAsNumber);
  on("features", show);
  show();
}
