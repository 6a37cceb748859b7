// Searching as one types, live progress, and uploads.

import { $, $$, BACKGROUND, ask, call, poll } from "./api.js";

const UPLOADS_AT_ONCE = 3;
const form = $("#filters");
let latest = null;
let typing = 0;

// The search goes in a request's body and in the tab's history state: never in a URL.
async function refresh(page = 1, headers = {}) {
  const fields = new URLSearchParams(new FormData(form));
  fields.set("page", page);
  const mine = (latest = {});
  const response = await fetch(form.action, { method: "POST", body: fields, headers }).catch(() => null);
  const answer = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
  if (mine !== latest) return;
  const results = $("#results", answer);
  $("#stale").hidden = Boolean(results);
  if (!results) return;
  const focused = $("#results :focus")?.id;
  $("#results").replaceWith(results);
  if (focused) document.getElementById(focused)?.focus();
  fields.delete("csrf_token");
  history.replaceState(Object.fromEntries(fields), "");
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  refresh(event.submitter?.value || 1);
});
form.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(refresh, 200);
});

if (history.state) {
  for (const field of $$("input:not([type=hidden]), select", form)) {
    if (field.type === "checkbox") field.checked = field.name in history.state;
    else field.value = history.state[field.name];
  }
  refresh(history.state.page);
}

poll(async () => {
  const results = $("#results");
  const ids = $$("tr[data-study]").map((row) => `id=${row.dataset.study}`);
  const now = await ask(`${form.dataset.progress}?${ids.join("&")}`);
  if (now.arrivals !== results.dataset.arrivals) return refresh(results.dataset.page, BACKGROUND);
  for (const [id, cells] of Object.entries(now.studies)) {
    for (const cell of $$(`tr[data-study="${id}"] [data-cell]`, results)) {
      if (cell.innerHTML !== cells[cell.dataset.cell]) cell.innerHTML = cells[cell.dataset.cell];
    }
  }
});

// One request a file, so that nothing large is held in memory and a bad file costs no other.
async function upload(files) {
  const [dialog, bar, said] = [$("#upload"), $("#upload progress"), $("#upload [role=status]")];
  const total = { stored: 0, duplicate: 0, conflict: 0, ignored: 0, refused: 0 };
  const [studies, problems, waiting] = [new Set(), [], [...files]];
  const inputs = $$("input", dialog);
  for (const input of inputs) input.disabled = true;
  Object.assign(bar, { max: files.length, value: 0, hidden: false });
  if (files.length === 1) bar.removeAttribute("value");
  said.textContent = "Uploading. Keep this page open.";
  $("ul", dialog).replaceChildren();

  async function work() {
    for (let file; (file = waiting.shift()); bar.value += 1) {
      try {
        if (file.size > dialog.dataset.limitMb * 2 ** 20) throw new Error(`It is larger than ${dialog.dataset.limitMb} MB.`);
        const answer = await call("POST", `${dialog.dataset.url}?more=true`, file);
        for (const outcome of Object.keys(total)) total[outcome] += answer[outcome];
        for (const id of answer.study_ids) studies.add(id);
        problems.push(...answer.problems.map((problem) => `${file.name}: ${problem}`));
      } catch (error) {
        total.refused += 1;
        problems.push(`${file.name}: ${error.message}`);
      }
    }
  }
  await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, work));
  await call("POST", `${dialog.dataset.url}/complete`, { study_ids: [...studies] }).catch((error) => problems.push(error.message));

  const others = { duplicate: "already here", conflict: "in conflict with earlier images", ignored: "not CT", refused: "refused" };
  const counts = Object.entries(others).filter(([name]) => total[name]).map(([name, words]) => `${total[name]} ${words}`);
  said.textContent = `${[`CT images stored: ${total.stored}`, ...counts].join("; ")}.`;
  $("ul", dialog).append(
    ...problems.slice(0, 10).map((textContent) => Object.assign(document.createElement("li"), { textContent })),
  );
  bar.hidden = true;
  for (const input of inputs) Object.assign(input, { disabled: false, value: "" });
  refresh();
}

$("#upload").addEventListener("change", ({ target }) => target.files.length && upload([...target.files]));
