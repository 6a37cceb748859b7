// The rows, as text or thumbnails, with the selected ones first.

import { address, call, latestOnly } from "./api.js";
import { button, byId, html } from "./dom.js";
import { emit, on, select, selectedRows, state } from "./state.js";

const PAGE = 24;
const listing = { offset: 0, sort: null, descending: false, selection: [] };

function linked(row) {
  return {
    class: state.selected[row] ? "chosen" : null,
    onpointerenter: () => emit("hover", row),
    onpointerleave: () => emit("hover", null),
  };
}

function tick(row, line) {
  return html("input", {
    type: "checkbox",
    checked: Boolean(state.selected[row]),
    "aria-label": `Select line ${line}`,
    onchange: ({ target }) => {
      target.closest("tr, label").classList.toggle("chosen", target.checked);
      select([row], { shiftKey: target.checked, altKey: !target.checked, source: "listing" });
    },
  });
}

function heading(column) {
  const sorted = listing.sort === column;
  const sort = () => load({ sort: column, descending: sorted && !listing.descending, offset: 0 });
  const order = sorted && (listing.descending ? "descending" : "ascending");
  return html("th", { scope: "col", "aria-sort": order }, button(column, sort, { class: "bare" }));
}

const shortened = (cell) =>
  /^-?\d{1,5}\.\d{5,}$/.test(cell) ? String(Number(Number(cell).toPrecision(5))) : cell;

function asTable({ columns, rows }) {
  const head = html("tr", {}, html("th", { scope: "col" }, "Line"), columns.map(heading));
  const body = rows.map(({ row, line, cells }) =>
    html(
      "tr",
      linked(row),
      html("td", {}, html("label", {}, tick(row, line), String(line))),
      cells.map((cell) => html("td", { title: cell }, shortened(cell))),
    ),
  );
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}

function asGallery({ rows }) {
  const { labels, classes } = state.table;
  const card = ({ row, line }) =>
    html(
      "label",
      { ...linked(row), title: `Line ${line}` },
      html("img", { src: address(`thumbnails/${row}`), alt: "No picture", loading: "lazy" }),
      html(
        "span",
        { class: labels?.[row] ? "positive" : null },
        tick(row, line),
        labels ? classes[labels[row]] : `Line ${line}`,
      ),
    );
  return html("div", { class: "gallery" }, rows.map(card));
}

const load = latestOnly(
  (changes) => {
    Object.assign(listing, changes);
    byId("observations-panel").ariaBusy = "true";
    return call("observations", { ...listing, count: PAGE, features: state.view.features });
  },
  (page) => {
    const pictures = byId("show-thumbnails").checked;
    byId("observations").replaceChildren(pictures ? asGallery(page) : asTable(page));
    byId("observations").scrollTop = 0;
    const last = listing.offset + page.rows.length;
    const total = page.total.toLocaleString("en");
    byId("page").textContent = `${Math.min(listing.offset + 1, last)}–${last} of ${total}`;
    byId("page-back").disabled = listing.offset === 0;
    byId("page-on").disabled = last >= page.total;
    byId("observations-panel").ariaBusy = "false";
  },
);

export function start() {
  byId("show-thumbnails").checked = state.table.thumbnails;
  byId("show-thumbnails").parentElement.hidden = !state.table.thumbnails;
  byId("show-thumbnails").onchange = () => load();
  byId("page-back").onclick = () => load({ offset: Math.max(0, listing.offset - PAGE) });
  byId("page-on").onclick = () => load({ offset: listing.offset + PAGE });
  on("features", () => load());
  // A row ticked here must not jump away from under the pointer.
  on("selection", (source) => source === "listing" || load({ offset: 0, selection: selectedRows() }));
}
