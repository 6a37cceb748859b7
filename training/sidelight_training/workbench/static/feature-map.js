// The features as points: near when correlated, and coloured by their score.

import { GREY, ramp } from "./colours.js";
import { byId, fixed, svg } from "./dom.js";
import { changeView, inUse, on, state, toggleFeature } from "./state.js";
import { Task } from "./task.js";

const task = new Task(byId("feature-map-task"));
const MARGIN = 18;
let layout = null;

// The best features are named first, and a name that would cover something is left to the tooltip.
function names(points, radius, width) {
  const taken = points.length > 30 ? [] : points.map(({ x, y }) => ({ x, y, half: radius - 2 }));
  return points.flatMap(({ name, x, y }) => {
    const half = 3.5 * name.length;
    const step = half + radius + 4;
    const free = (spot) =>
      spot.x > half &&
      spot.x < width - half &&
      taken.every((o) => Math.abs(o.y - spot.y) > 13 || Math.abs(o.x - spot.x) > o.half + half);
    const spot = [[step, 0], [-step, 0], [0, -14], [0, 14]]
      .map(([across, down]) => ({ x: x + across, y: y + down, half }))
      .find(free);
    if (!spot || taken.filter(({ named }) => named).length >= (points.length > 30 ? 10 : 30)) return [];
    taken.push({ ...spot, named: true });
    return [svg("text", { x: spot.x, y: spot.y + 4 }, name)];
  });
}

function draw() {
  const area = byId("feature-map");
  const { clientWidth: width, clientHeight: height } = area;
  if (!layout || !width) return;
  const [spanX, spanY] = [layout.x, layout.y].map((values) => 2 * Math.max(...values, 1e-6));
  const [fitX, fitY] = [(width - 4 * MARGIN) / spanX, (height - 2 * MARGIN) / spanY];
  // A little stretch makes room for the names.
  const [scaleX, scaleY] = [Math.min(fitX, 1.6 * fitY), Math.min(fitX, fitY)];
  const best = Math.max(...state.scores.values(), 1e-12);
  const points = state.table.features
    .map(({ name }, at) => ({
      name,
      x: width / 2 + layout.x[at] * scaleX,
      y: height / 2 - layout.y[at] * scaleY,
      share: (state.scores.get(name) ?? 0) / best,
      closest: layout.closest[at],
    }))
    .sort((first, second) => second.share - first.share);
  const radius = points.length > 40 ? 5 : 7;
  const dot = ({ name, x, y, share, closest }) => {
    const colour = state.scores.size ? ramp(share) : GREY;
    const fill = inUse(name) ? colour : "white";
    const partner = closest ? `\nClosest: ${closest.name} (${fixed(closest.correlation)})` : "";
    return svg(
      "circle",
      { cx: x, cy: y, r: radius, fill, stroke: colour, onclick: () => toggleFeature(name) },
      svg("title", {}, name + partner),
    );
  };
  area.replaceChildren(...points.toReversed().map(dot), ...names(points, radius, width));
}

async function load() {
  layout = (await task.run("feature-map", state.view)) ?? layout;
  draw();
}

export function start() {
  byId("correlation").value = state.view.correlation;
  byId("correlation").onchange = ({ target }) =>
    changeView({ correlation: target.value }, "correlation");
  const background = `linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(ramp).join()})`;
  byId("feature-ramp").style.background = background;
  new ResizeObserver(draw).observe(byId("feature-map").parentElement);
  on("correlation encoding rows", load);
  on("features scores", draw);
}
