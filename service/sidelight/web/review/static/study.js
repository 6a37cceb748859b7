// The reading: which mark is in view, the keys, and the verdicts.

import { $, $$, ask, call, poll } from "./api.js";
import { Viewer } from "./viewer.js";

const page = JSON.parse($("#reading").dataset.page);
// What the reader chose outlasts a reload of this page, and never passes to another study.
const options = { window: page.windows[0], source: "reader", ...history.state };
const main = new Viewer($("#main-view"), page.planes, options);
const partner = new Viewer($("#partner-view"), page.planes, options);
let sheet = page.sheet;
let current = null;
let seriesIndex = 0;
let picked = null;
let saving = false;

const source = () => options.source;
const partnerOf = (entry) => sheet.entries.find((e) => e.lesion === entry.lesion && e.key !== entry.key);

function say(text, isError = false) {
  $("#said").textContent = text;
  $("#said").classList.toggle("failed", isError);
}

function showIn(viewer, index, point, entry) {
  const series = page.series[index];
  const mark = page.marks[entry?.key];
  const pixels = series.source ?? mark?.source;
  viewer.element.hidden = !pixels;
  if (!pixels) return;
  const entries = sheet.entries.filter((other) => other.series_index === index);
  viewer.show({ source: pixels, point, entry, entries, lumenUrl: mark?.lumen, label: series.label });
}

function view(index, point, entry) {
  if (!entry || !current) options.whole = !entry;
  $("#whole").setAttribute("aria-pressed", options.whole);
  [current, seriesIndex] = [entry, index];
  const other = entry && partnerOf(entry);
  for (const element of $$("[data-key]")) {
    const chosen = element.dataset.key === entry?.key;
    element.classList.toggle("chosen", chosen);
    if (element.matches("button")) element.setAttribute("aria-current", chosen);
  }
  for (const panel of $$("[data-for]")) panel.hidden = panel.dataset.for !== (entry?.key ?? "");
  $("#verdict").hidden = !entry;
  showIn(main, index, point, entry);
  if (other) showIn(partner, other.series_index, other.center_lps_mm, other);
  else partner.element.hidden = true;
  $("#no-images").hidden = !main.element.hidden;
  $("#no-partner").hidden = !entry || !partner.element.hidden;
  for (const button of $$("[data-needs-series]")) button.disabled = !page.series[index].source;
  $("button[data-key].chosen")?.scrollIntoView({ block: "nearest" });
  history.replaceState(options, "", entry ? `#${entry.key}` : location.pathname);
  arm(false);
  showVerdicts();
}

const select = (entry) => view(entry.series_index, entry.center_lps_mm, entry);
const entryOf = (key) => sheet.entries.find((entry) => entry.key === key);

function step(by) {
  const count = sheet.entries.length;
  const at = sheet.entries.findIndex((entry) => entry.key === current?.key);
  if (count) select(sheet.entries[at < 0 ? 0 : (at + by + count) % count]);
}

// The overview has no depth, so the nearest point of the centreline supplies it.
function browse(index, x, z) {
  const { source: pixels, centreline } = page.series[index];
  if (!pixels) return say($("#no-images").textContent, true);
  const middle = pixels.origin.map((mm, axis) => mm + (pixels.size[axis] * pixels.spacing[axis]) / 2);
  const away = (point) => Math.hypot(point[0] - x, point[2] - z);
  const nearest = centreline.reduce((a, b) => (away(b) < away(a) ? b : a), centreline[0] ?? middle);
  view(index, nearest, null);
  if (x !== undefined) main.moveTo([x, nearest[1], z]);
}

const inWords = ({ decision, reason }) => (reason ? `${decision}: ${reason}` : decision);
const inBrief = ({ decision, reason }) => ({ accepted: "✓ polyp", rejected: `✕ ${reason}`, unsure: "unsure" })[decision];
const byWhom = (said) => `${said.user}, ${said.source}, ${new Date(said.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`;

function showVerdicts() {
  for (const { key, verdicts } of sheet.entries) {
    const badge = $(`button[data-key="${key}"] .decision`);
    if (!badge) continue; // A colleague added it since the page was loaded.
    badge.textContent = verdicts.length ? inBrief(verdicts[0]) : "open";
    badge.dataset.decision = verdicts[0]?.decision ?? "";
  }
  const verdicts = entryOf(current?.key)?.verdicts ?? [];
  const own = verdicts.find((v) => v.user === page.user && v.source === source());
  for (const button of $$("button[data-decision]")) {
    const { decision, reason = null } = button.dataset;
    button.setAttribute("aria-pressed", own?.decision === decision && own.reason === reason);
  }
  $("#undo").disabled = !own;
  $("#history").replaceChildren(
    ...verdicts.map((v) => Object.assign(document.createElement("li"), { textContent: `${inWords(v)} (${byWhom(v)})` })),
  );
  const open = sheet.entries.filter((entry) => !entry.verdicts.length).length;
  const signed = sheet.sign_off;
  $("#tally").textContent = signed ? `Signed off (${byWhom(signed)})` : open ? `${open} to judge` : "Not signed off";
  $("#sign-off").disabled = open > 0;
  $("#sign-off").hidden = signed?.source === source();
  $("#take-back").hidden = !(signed?.user === page.user && signed.source === source());
}

// One change at a time, and the next mark only once it is stored.
async function save(method, path, body, then) {
  if (saving) return;
  saving = true;
  try {
    const answer = await call(method, `${page.api}/${path}`, { source: source(), ...body });
    const keys = (entries) => entries.map((entry) => entry.key).join();
    if (keys(answer.entries) !== keys(sheet.entries)) {
      if (answer.added) history.replaceState(options, "", `#${answer.added}`);
      return location.reload();
    }
    sheet = answer;
    showVerdicts();
    then();
  } catch (error) {
    say(`Not saved. ${error.message}`, true);
  }
  saving = false;
}

function judge({ decision, reason }) {
  const entry = current;
  save("PUT", `verdicts/${entry.key}`, { decision, reason }, () => {
    say(`Lesion ${entry.lesion}, ${page.series[entry.series_index].label.toLowerCase()}: ${inWords({ decision, reason })}.`);
    const at = sheet.entries.indexOf(entryOf(entry.key));
    const onward = [...sheet.entries.slice(at + 1), ...sheet.entries.slice(0, at)];
    const next = onward.find((other) => !other.verdicts.some((v) => v.source === source()));
    if (next && current === entry) select(next);
  });
}

function arm(on) {
  $("#add").setAttribute("aria-pressed", on);
  $("#main-view").classList.toggle("adding", on);
  $("#adding").hidden = !on;
}

const armed = () => $("#add").getAttribute("aria-pressed") === "true";

main.onPick = (point, diameter) => {
  if (!armed()) return;
  picked = { series_index: seriesIndex, center_lps_mm: point };
  const form = $("#add-form");
  form.elements.diameter.value = diameter?.toFixed(1) ?? "";
  const lone = sheet.entries.filter((entry) => entry.series_index !== seriesIndex && !partnerOf(entry));
  form.elements.partner.replaceChildren(
    new Option("None", ""),
    ...lone.map((e) => new Option(`Lesion ${e.lesion}, ${page.series[e.series_index].label.toLowerCase()}`, e.key)),
  );
  arm(false);
  form.closest("dialog").showModal();
};

$("#add-form").addEventListener("submit", ({ target: { elements } }) => {
  const polyp = { ...picked, diameter_mm: elements.diameter.valueAsNumber, same_as: elements.partner.value || null };
  save("POST", "polyps", polyp, () => {});
});
$("#sign-off-form").addEventListener("submit", () => save("PUT", "sign-off", {}, () => say("Signed off.")));

function choose(option, value) {
  options[option] = value;
  for (const button of $$(`[data-${option}]`)) button.setAttribute("aria-pressed", button.dataset[option] === value);
  for (const viewer of [main, partner]) viewer.render();
  history.replaceState(options, "");
  showVerdicts();
}

function toggle(button, apply) {
  const on = button.getAttribute("aria-pressed") !== "true";
  button.setAttribute("aria-pressed", on);
  apply(on);
}

const commands = {
  previous: () => step(-1),
  next: () => step(1),
  centre: () => current && select(current),
  add: () => arm(!armed()),
  undo: () => save("DELETE", `verdicts/${current.key}`, {}, () => say("Your verdict was taken back.")),
  "take-back": () => save("DELETE", "sign-off", {}, () => say("Your sign-off was taken back.")),
  whole: (button) =>
    toggle(button, (on) => {
      options.whole = on;
      for (const viewer of [main, partner]) viewer.render();
    }),
  enlarge: (button) => toggle(button, (on) => $("#main-view").classList.toggle("enlarged", on)),
  rings: (button) => toggle(button, (on) => $("#reading").classList.toggle("no-rings", !on)),
};

$("#reading").addEventListener("click", (event) => {
  const target = event.target.closest("[data-key], button, [data-series] svg");
  if (!target) return;
  const { key, decision, command, window: windowName, browse: browsed } = target.dataset;
  if (key) select(entryOf(key));
  else if (decision) judge(target.dataset);
  else if (windowName) choose("window", windowName);
  else if (target.dataset.source) choose("source", target.dataset.source);
  else if (browsed) browse(Number(browsed));
  else if (command) commands[command](target);
  else if (target.matches("svg")) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(target.getScreenCTM().inverse());
    browse(Number(target.closest("[data-series]").dataset.series), at.x, -at.y);
  }
});

const keys = {
  ArrowUp: () => main.scroll(main.active, 1),
  ArrowDown: () => main.scroll(main.active, -1),
  PageUp: () => main.scroll(main.active, 10),
  PageDown: () => main.scroll(main.active, -10),
  x: () => main.nextPlane(),
  w: () => choose("window", page.windows[(page.windows.indexOf(options.window) + 1) % page.windows.length]),
  Escape: () => arm(false),
};
const turns = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, 15], ArrowDown: [0, -15] };

document.addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, select, textarea");
  if (typing || $("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const button = $$("[aria-keyshortcuts]").find((b) => b.getAttribute("aria-keyshortcuts") === key);
  if (event.shiftKey && turns[key]) main.lumen.turn(...turns[key]);
  else if (key === "Enter" && armed()) main.onPick(main.point);
  else if (keys[key]) keys[key]();
  else if (!button) return;
  // A key that is held down must not judge marks that nobody has seen.
  else if (!event.repeat && button.checkVisibility()) button.click();
  event.preventDefault();
});

// The whole series are written just after the reports have left.
if (page.preparing) {
  poll(async () => {
    if (!page.preparing) return;
    const { series, preparing } = await ask(`${page.api}/layout`);
    Object.assign(page, { series, preparing });
    if (preparing) return;
    $("#preparing").hidden = true;
    if (current) select(current);
    else start();
  });
}

function start() {
  const first = entryOf(location.hash.slice(1)) ?? sheet.entries.find((e) => !e.verdicts.length) ?? sheet.entries[0];
  const browsable = page.series.findIndex((series) => series.source);
  if (first) select(first);
  else if (browsable >= 0) browse(browsable);
  else view(0, null, null);
}

for (const option of ["window", "source"]) choose(option, options[option]);
start();
