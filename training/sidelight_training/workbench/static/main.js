import { call } from "./api.js";
import * as classifiers from "./classifiers.js";
import { byId, count } from "./dom.js";
import * as featureMap from "./feature-map.js";
import * as features from "./features.js";
import * as map from "./map.js";
import * as observations from "./observations.js";
import * as runDetail from "./run-detail.js";
import * as runs from "./runs.js";
import * as scoring from "./scoring.js";
import * as selection from "./selection.js";
import { on, setWork, state } from "./state.js";

function showFailure(error) {
  byId("failure-text").textContent = error.message;
  byId("failure").hidden = false;
}

function startTabs() {
  const tabs = [...document.querySelectorAll("[role=tab]")];
  for (const tab of tabs) {
    tab.onclick = () => {
      for (const other of tabs) {
        other.ariaSelected = String(other === tab);
        byId(other.getAttribute("aria-controls")).hidden = other !== tab;
      }
      dispatchEvent(new Event("resize")); // Plotly can't size a chart that is hidden
    };
  }
}

addEventListener("unhandledrejection", ({ reason }) => showFailure(reason));
byId("failure-close").onclick = () => (byId("failure").hidden = true);
startTabs();

try {
  const [table, work] = await Promise.all([call("table"), call("work")]);
  Object.assign(state, { table, view: work.view, selected: new Uint8Array(table.rows) });
  const views = [selection, map, observations, features, scoring, featureMap];
  for (const view of [...views, classifiers, runs, runDetail]) view.start();
  on("work", () => (byId("runs-tried").textContent = `${count(state.work.runs_tried, "run")} tried`));
  setWork(work);
} catch (error) {
  showFailure(error);
}
